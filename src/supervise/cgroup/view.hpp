#pragma once

#include <vector>

#include "supervise/cgroup/cgroup.hpp"
#include "supervise/cgroup/outer_limits.hpp"

namespace cordon {

// Shows the command's cgroup read-only where programs look for their own, with the limits that
// really bind it. A program sees no cgroup above its own, so a limit from there is laid over the
// file. `cgroup` is the run's, if it has one.
std::vector<Rule> view_cgroups(const Cgroup* cgroup, const OuterLimits& outer);

}  // namespace cordon
