#pragma once

#include "backend/backend.hpp"
#include "supervise/init_supervisor.hpp"

// The native, landlock and container backends all have an init, and share these functions.
namespace cordon {

// Tells whether init has to hold the command back until it receives Order::kStart.
bool has_to_hold(const Job& job);
// The caller still has to fill in the filter and the command.
Launch launch_for(const Job& job, const Plan& plan, Streams& streams, const Cgroup* cgroup);
// Fills in the outcome. If the sandbox was built, adds usage, limits and filter, and returns true.
bool record_ending(const Ending& ending, const Plan& plan, const Job& job, const Cgroup* cgroup,
                   Receipt& receipt);
void record_enforced(const Plan& plan, const Job& job, const Cgroup* cgroup, Enforced& enforced);

}  // namespace cordon
