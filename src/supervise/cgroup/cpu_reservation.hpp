#pragma once

#include <vector>

#include "base/fd.hpp"
#include "plan/limit_view.hpp"
#include "supervise/cgroup/cgroup.hpp"
#include "supervise/cgroup/outer_limits.hpp"

namespace cordon {

// A run's share of the host, as its programs are to see it. While it lasts, other runs prefer
// other CPUs.
class CpuReservation {
 public:
  // Give `outer` for a sandbox that has mounts of its own and stays under the caller's limits.
  CpuReservation(const Limits& limits, const Cgroup* cgroup, const OuterLimits* outer = nullptr);
  const LimitView& view() const { return view_; }

 private:
  void choose_cpus(size_t count);
  bool lock_cpu(int cpu, int row);

  LimitView view_;
  std::vector<Fd> locks_;
};

}  // namespace cordon
