#pragma once

#include "policy/policy.hpp"

namespace cordon {

// The work of a Relay's process. It first waits on `channel` for the socket of the sandbox's name
// server, which also tells it the sandbox's namespace.
[[noreturn]] void serve_namespace(const Policy::Network& network, int channel);

}  // namespace cordon
