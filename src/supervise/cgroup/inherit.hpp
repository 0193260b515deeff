#pragma once

#include <string>
#include <vector>

#include "supervise/cgroup/folder.hpp"

// A run whose cgroup v2 is not beneath the caller's takes the caller's limits along.
namespace cordon {

// One file of one cgroup that sets a limit, such as memory.high or io.max.
struct CgroupLimit {
  std::string folder, file, text;

  // Returns bytes, processes or thousandths of a CPU, if the limit is a single amount.
  Limit amount() const;
  // Whether the cgroup `other` has this limit too, or a tighter one.
  bool is_met_by(const std::string& other) const;
};

// This covers every controller, also those that Cordon knows nothing else about.
std::vector<CgroupLimit> limits_set_on(const std::string& folder);

// Returns the limits of `own` and the cgroups above it that would not bind a child of `parent`. The
// outermost come first.
std::vector<CgroupLimit> limits_left_behind(const OwnCgroup& own, const std::string& parent);

// Sets them on a new cgroup, where they are tighter than its own. Refuses if one cannot be set.
void inherit_limits(const std::vector<CgroupLimit>& limits, const std::string& folder);

Refusal cannot_inherit(const CgroupLimit& limit);

}  // namespace cordon
