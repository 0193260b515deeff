#pragma once

#include <vector>

namespace cordon {

// The command's process enters the run's cgroup through these descriptors.
struct CgroupEntry {
  int folder = -1;         // v2: cloned into
  std::vector<int> tasks;  // v1: each controller's "tasks" file
};

}  // namespace cordon
