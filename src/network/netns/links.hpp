#pragma once

#include <memory>
#include <string>

#include "network/netns/namespace.hpp"
#include "policy/address.hpp"

struct nl_sock;

namespace cordon {

// Sets up the links, addresses and routes of one network namespace. A link is named by its index.
class Links {
 public:
  static constexpr int kLoopback = 1;

  explicit Links(const NetworkNamespace& where);

  struct End {
    std::string name;
    int index;  // the two must differ, or the kernel takes up to a second to start the link
  };
  // Makes a veth pair that carries packets when this returns. It has no ARP: whatever is sent at
  // one end arrives at the other.
  void connect(const End& ours, Links& other, const End& theirs);

  void raise(int link);
  void forward_from(int link);
  // Returns false if the kernel has no IPv6, or has it switched off.
  bool add_address(int link, const IpAddress& address, int prefix);
  void route_to(int link, const IpAddress& host);
  void route_all_through(int link, const IpAddress& gateway);
  // Makes every address of the peer's family this namespace's own, but for the peer's.
  void own_all_but(int link, const IpAddress& peer);

 private:
  void await_carrier(int link);

  int namespace_;
  std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket_;
};

}  // namespace cordon
