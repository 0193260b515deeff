#pragma once

#include <memory>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// Nobody but the engine can mount in its container, so this ends the run when the host takes a
// guard away. None where the plan has no guard.
std::unique_ptr<Extension> make_guard_watch(const Plan& plan, const HostFacts& facts);

}  // namespace cordon
