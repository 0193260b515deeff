#pragma once

#include <string>

#include "base/fd.hpp"
#include "network/namespace.hpp"
#include "policy/policy.hpp"

namespace cordon {

// What the relay's process is to serve.
struct RelayJob {
  const Policy::Network& network;
  const NetworkNamespace* sandbox = nullptr;
  Fd name_server;  // in the sandbox; one is made if there is none
  // Without a sandbox: a listening socket, and the Proxy-Authorization that its clients must send.
  Fd proxy;
  std::string authorization;
};

// Sends RelayEvents on `channel` until the other end shuts it down, then delivers what the command
// has already sent, and exits.
[[noreturn]] void serve_relay(RelayJob job, int channel);

}  // namespace cordon
