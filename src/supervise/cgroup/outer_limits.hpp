#pragma once

#include <string>

#include "policy/policy.hpp"

namespace cordon {

// What the host, and the cgroups that the caller is in, leave for a run. Each limit is the tightest
// from the caller's own cgroup up.
struct OuterLimits {
  Limit memory_max, memory_high, millicpus;
  uint64_t available_memory = 0;  // what could be taken now with nothing killed or swapped out
  std::string oom_counter;        // with a memory limit: the file that counts kills under it

  bool any() const { return memory_max || memory_high || millicpus; }
  // Returns the limits as the receipt gives them.
  Limits summary() const;
  // Returns the size that a run's private folders share.
  uint64_t private_bytes(const Limits& own) const;
  // It never falls, and is 0 without `oom_counter`.
  uint64_t oom_kills() const;
};

// Every run calls this, so it reads few files, and not the mount table if cgroups are mounted at
// the usual places.
OuterLimits read_outer_limits();

}  // namespace cordon
