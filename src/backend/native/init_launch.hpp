#pragma once

#include "backend/backend.hpp"
#include "supervise/init_supervisor.hpp"

// What the backends that have an init share: native, landlock and the containers.
namespace cordon {

// Whether the command waits for Order::kStart.
bool has_to_hold(const Job& job);
// All but the filter and the command.
Launch launch_for(const Job& job, const Plan& plan, Streams& streams, const Cgroup* cgroup);
// Fills in the outcome and, if the sandbox was built, the usage, limits and filter. Returns whether
// it was.
bool record_ending(const Ending& ending, const Plan& plan, const Job& job, const Cgroup* cgroup,
                   Receipt& receipt);

}  // namespace cordon
