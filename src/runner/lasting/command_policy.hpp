#pragma once

#include "policy/policy.hpp"

namespace cordon {

// Refuses what only `start` can be given.
void require_command_fields(const Policy& asked);
// Returns the sandbox's policy with what one command adds. Refuses a limit that is looser.
Policy policy_for_command(const Policy& sandbox, const Policy& asked);

}  // namespace cordon
