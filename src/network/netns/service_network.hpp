#pragma once

#include <memory>
#include <string>

#include "network/netns/links.hpp"
#include "network/proxy/sockets.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// The services' network is a hub with a link to each member and to nothing else. Members know the
// services by name. Processes that are forked from its maker may use it too.
class ServiceNetwork {
 public:
  explicit ServiceNetwork(Strings names);

  // Each of these extensions puts one run on the network, and must not outlive it.
  std::unique_ptr<Extension> service(size_t index) const { return member(index, true); }
  std::unique_ptr<Extension> next_client() { return member(names_.size() + clients_++, false); }

  // Returns a socket that has started to connect to a service, or none.
  Fd dial(size_t index, uint16_t port);

 private:
  class Member;
  std::unique_ptr<Extension> member(size_t number, bool is_service) const;

  Strings names_;
  NetworkNamespace hub_ = NetworkNamespace::create();
  SocketSupply sockets_{hub_};
  size_t clients_ = 0;
};

}  // namespace cordon
