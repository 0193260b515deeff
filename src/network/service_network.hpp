#pragma once

#include <map>
#include <memory>
#include <string>

#include "network/links.hpp"
#include "network/sockets.hpp"
#include "supervise/companion.hpp"

namespace cordon {

// An internal network: a hub with a link to each member and to nothing else. Members know the
// services by name. Processes that are forked from its maker may use it too.
class ServiceNetwork {
 public:
  explicit ServiceNetwork(Strings names);

  // The companions that put one run on it. They must not outlive it.
  std::unique_ptr<Companion> service(size_t index) const { return member(index, true); }
  std::unique_ptr<Companion> next_client() { return member(names_.size() + clients_++, false); }

  // A socket that has started to connect to a service, or none.
  Fd dial(size_t index, uint16_t port);

 private:
  class Member;
  std::unique_ptr<Companion> member(size_t number, bool is_service) const;

  Strings names_;
  NetworkNamespace hub_ = NetworkNamespace::create();
  SocketSupply sockets_{hub_};
  size_t clients_ = 0;
};

}  // namespace cordon
