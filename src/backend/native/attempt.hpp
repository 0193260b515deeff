#pragma once

#include <optional>

#include "backend/native/init_launch.hpp"
#include "base/process.hpp"
#include "plan/seccomp/filter.hpp"

namespace cordon {

// An attempt owns one init, which starts at once and is killed and reaped with this object. A run
// takes another attempt if its early init does not suit the plan, or if id-mapping fails.
class Attempt {
 public:
  // An init that starts early gets only the plan's frame: the part that no path bears on.
  enum Extent { kWholePlan, kFrameOnly };
  Attempt(const Job& job, const Plan& plan, Extent extent, Cgroup* cgroup);
  ~Attempt();

  // Completes a kFrameOnly init. Returns false if it cannot serve `plan` and must be discarded.
  bool send_rest_of_plan(const Job& job, const Plan& plan);
  void make_supervisor(const Job& job, const Plan& plan, const OuterLimits& outer,
                       const Signals& signals);

  bool await_built() { return supervisor_.value().await_built(); }
  // Init has nothing to report while it waits for a command, unless it has broken.
  bool has_broken() const { return is_readable(init_.channel.get()); }
  void start(const Strings& command);
  Ending wait();
  Process take_idle_init() { return is_emptied_ ? std::move(process_) : Process(); }

 private:
  void steer_init(const std::vector<int>& cpus, const std::function<void()>& wake) const;

  Plan frame_;
  Cgroup* const cgroup_;
  const FilterProgram filter_;
  Streams streams_;
  Fd command_channel_;
  Fd host_mounts_;  // tells whether they have changed since init copied them
  Started init_{};
  Process process_;
  std::optional<DiskWatch> disk_;
  std::optional<DeputyLink> deputy_;
  std::optional<InitSupervisor> supervisor_;
  bool hold_ = false, is_emptied_ = false, may_be_stuck_ = false;
};

}  // namespace cordon
