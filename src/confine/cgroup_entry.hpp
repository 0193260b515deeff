#pragma once

#include <vector>

namespace cordon {

// How the command's process gets into the run's cgroup.
struct CgroupEntry {
  int folder = -1;         // v2: cloned into
  std::vector<int> tasks;  // v1: each controller's "tasks" file
};

}  // namespace cordon
