#pragma once

#include <memory>

#include "host/facts.hpp"
#include "supervise/companion.hpp"

namespace cordon {

// Nobody but the engine can mount in its container, so this ends the run when the host takes a
// guard away. None where the plan has no guard.
std::unique_ptr<Companion> make_guard_watch(const Plan& plan, const HostFacts& facts);

}  // namespace cordon
