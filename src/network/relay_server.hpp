#pragma once

#include <string>

#include "base/fd.hpp"
#include "policy/policy.hpp"

namespace cordon {

// What the relay's process is to serve.
struct RelayJob {
  const Policy::Network& network;
  // Only for a sandbox with no namespace: a listening socket, and the Proxy-Authorization that its
  // clients must send.
  Fd proxy;
  std::string authorization;
};

// Unless it is only a proxy, it first waits for a message with the sandbox's namespace and, if
// there is one already, its name server's socket. Then it sends RelayEvents on `channel` until the
// other end shuts it down, then delivers what the command has already sent, and exits.
[[noreturn]] void serve_relay(RelayJob job, int channel);

}  // namespace cordon
