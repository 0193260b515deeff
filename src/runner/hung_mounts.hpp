#pragma once

#include <cstdint>

#include "host/caller.hpp"
#include "policy/policy.hpp"

namespace cordon {

// A process that looks at a path on a hung FUSE or network mount cannot keep a deadline, or even
// exit. So where the host has such a mount, a child first looks at all that the policy's set-up
// will. Throws SetupStopped if it has not finished by `deadline_ms`.
void probe_for_hung_mounts(const Policy& policy, const Caller& caller, uint64_t deadline_ms);

}  // namespace cordon
