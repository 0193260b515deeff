#pragma once

#include <memory>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// Only the engine can mount in its container, so a guard that the host removes cannot be put back.
// This ends the run then. Null if the plan has no guard.
std::unique_ptr<Extension> make_guard_watch(const Plan& plan, const HostFacts& facts);

}  // namespace cordon
