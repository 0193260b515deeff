#pragma once

#include "base/message.hpp"
#include "policy/hosts.hpp"

namespace cordon {

// A connection that the relay has allowed and made, on its way to the interceptor.
struct Handover {
  static constexpr size_t kLargest = size_t{132} << 10;
  // This message takes the place of one when the command has ended.
  static constexpr std::string_view kFinish = ".";

  Fd client, server;
  Endpoint target;
  bool is_private = false;  // the server is allowed as private, and has a private address
  bool is_proxy = false;    // the client sends plain HTTP to what it takes for a proxy
  std::string already_read;

  // Returns false if the interceptor has gone.
  bool send(int channel) const;
  static Handover from(Message message);
};

// Tells which connections go to the interceptor: those to a host that has a rule or a secret.
class InspectedHosts {
 public:
  explicit InspectedHosts(const Policy::Network& network);
  bool contains(const Endpoint& endpoint, const AllowList& allowed) const;

 private:
  std::vector<HostPattern> with_rules_, with_secrets_;
};

}  // namespace cordon
