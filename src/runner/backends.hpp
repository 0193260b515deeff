#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "network/relay_process.hpp"

namespace cordon {

// Makes the backend that a resolved policy names, if this system has it. It may add to `facts`.
std::unique_ptr<Backend> make_backend(const Policy& policy, HostFacts& facts);
std::unique_ptr<Extension> make_relay(const Policy& policy, RelayOptions options);

}  // namespace cordon
