#pragma once

#include <memory>
#include <optional>

#include "backend/backend.hpp"
#include "plan/seccomp/filter.hpp"
#include "supervise/call_listener.hpp"
#include "supervise/supervisor.hpp"

namespace cordon {

// One try at a native sandbox. Its init starts at once, and is ended and reaped with this object.
class Attempt {
 public:
  enum Extent { kWholePlan, kFrameOnly };
  Attempt(const Job& job, const Plan& plan, Extent extent, Cgroup* cgroup);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt();

  // After kFrameOnly. False if this sandbox cannot serve that plan; it must then be discarded.
  bool complete(const Job& job, const Plan& plan);
  Ending supervise(const Job& job, const Plan& plan, const OuterLimits& outer,
                   const Signals& signals);

 private:
  void steer_init(const std::vector<int>& cpus, const std::function<void()>& wake) const;

  Plan frame_;
  Cgroup* const cgroup_;
  const FilterProgram filter_;
  Streams streams_;
  std::pair<Fd, Fd> late_command_;
  Fd host_mounts_;  // tells whether they have changed since init copied them
  Started sandbox_{};
  bool hold_ = false;
  bool leave_init_ = false;  // to the caller, which has RunOptions::idle_init
  bool may_be_stuck_ = false;
};

}  // namespace cordon
