#include "backend/native_attempt.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "backend/native.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/scratch.hpp"
#include "base/units.hpp"
#include "confine/affinity.hpp"
#include "confine/late_plan.hpp"

namespace cordon {

Attempt::Attempt(const Job& job, const Plan& plan, Extent extent, Cgroup* cgroup)
    : frame_(extent == kFrameOnly ? plan : Plan()),
      cgroup_(cgroup),
      filter_(filter_for(plan.filter)),
      streams_(job.options.stdio, {.output = job.policy.limits.output,
                                   .other_user = plan.outside.uid != job.facts.caller.id.uid,
                                   .owns_devices = plan.outside.uid == 0}) {
  const bool watches = plan.watch.any();
  const auto watching = watches ? make_watch_filters(plan.watch, filter_) : WatchFilters();
  Launch launch = launch_for(job, extent == kFrameOnly ? frame_ : plan, streams_, cgroup);
  launch.filter = watches ? watching.plain : filter_;
  launch.watch_filter = watching.notifying;
  if (job.options.await_command) late_command_ = make_channel();
  launch.late_command = late_command_.second.get();
  if (extent == kFrameOnly) {
    launch.unfinished = &frame_;
    frame_.cpus = own_cpus();
    host_mounts_ = open_file("/proc/self/mounts", O_RDONLY);
  }
  hold_ = launch.hold;
  sandbox_ = start_sandbox(launch);
  if (extent == kFrameOnly) {
    std::vector<int> others = frame_.cpus;
    std::erase(others, sched_getcpu());
    steer_init(others, [] {});
  }
  streams_.close_inside_ends();
}

// The scheduler leaves a new or woken process waiting for a busy CPU for longer than a start takes.
// This is only a hint, so it may fail.
void Attempt::steer_init(const std::vector<int>& cpus, const std::function<void()>& wake) const {
  const bool steered = frame_.cpus.size() > 1 && keep_to_cpus(sandbox_.init, cpus);
  wake();
  if (steered) keep_to_cpus(sandbox_.init, frame_.cpus);
}

Attempt::~Attempt() {
  if (leave_init_) return;
  syscall(SYS_pidfd_send_signal, sandbox_.pidfd.get(), SIGKILL, nullptr, 0);
  sandbox_.channel.reset();  // which ends it too
  retry([&] { return waitpid(sandbox_.init, nullptr, 0); });
}

bool Attempt::complete(const Job& job, const Plan& plan) {
  // Looking at a path can have an automounter mount it.
  pollfd change{host_mounts_.get(), POLLPRI};
  if (!has_same_frame(plan, frame_) || poll(&change, 1, 0) != 0) return false;
  hold_ = has_to_hold(job);
  // This process is about to sleep, and the command's is busy on another CPU.
  steer_init({sched_getcpu()}, [&] { send_late_plan(sandbox_.channel.get(), plan, hold_); });
  return true;
}

Ending Attempt::supervise(const Job& job, const Signals& signals) {
  const RunOptions& options = job.options;
  for (Companion* companion : options.companions) companion->prepare();
  const auto sweep = [&] {
    // A pool's worker makes hundreds of runs a second.
    static uint64_t next_sweep_ms = 0;
    if (options.await_command && monotonic_ms() < next_sweep_ms) return;
    next_sweep_ms = monotonic_ms() + 1000;
    sweep_cgroups(options.cgroup_parent);
    sweep_scratch();
  };
  const auto give_command = [&] {
    if (!late_command_.first) return;
    send_words(late_command_.first.get(), options.await_command(sandbox_.channel.get()));
  };
  Ending ending = cordon::supervise({sandbox_, job.policy.limits, signals, streams_, cgroup_,
                                     options.companions, hold_, sweep, filter_, give_command});
  // After kEnded only init is left, and it is on its way out.
  leave_init_ = options.last_in_process && ending.emptied;
  if (leave_init_ && options.idle_init) *options.idle_init = std::move(sandbox_.channel);
  return ending;
}

}  // namespace cordon
