#include "backend/native/attempt.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "backend/native/background_free.hpp"
#include "backend/native/native.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "base/scratch.hpp"
#include "base/units.hpp"
#include "confine/affinity.hpp"
#include "confine/late_plan.hpp"

namespace cordon {
namespace {

// Whether a sandbox that was built for `outer` a while ago still fits the host.
bool still_fits(const OuterLimits& outer) {
  const OuterLimits now = read_outer_limits();
  return now.summary() == outer.summary() && now.available_memory >= outer.available_memory / 4 * 3;
}

}  // namespace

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
  launch.reports_space = is_limited(job.policy.limits.disk);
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
  if (may_be_stuck_) {
    Process(sandbox_.init).wait_unless_stuck(500);
  } else {
    retry([&] { return waitpid(sandbox_.init, nullptr, 0); });
  }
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

Ending Attempt::supervise(const Job& job, const Plan& plan, const OuterLimits& outer,
                          const Signals& signals) {
  const RunOptions& options = job.options;
  for (Extension* extension : options.extensions) extension->prepare();
  const auto sweep = [&] {
    // A pool's worker makes hundreds of runs a second.
    static uint64_t next_sweep_ms = 0;
    if (options.await_command && monotonic_ms() < next_sweep_ms) return;
    next_sweep_ms = monotonic_ms() + 1000;
    sweep_cgroups(options.cgroup_parent);
    sweep_scratch();
  };
  Strings command;
  const auto await_command = [&] {
    const uint64_t built_ms = monotonic_ms();
    command = options.await_command(sandbox_.channel.get());
    if (monotonic_ms() - built_ms > 1000 && !still_fits(outer)) throw NotWarm{};
  };
  const auto on_built = [&] {
    if (late_command_.first) send_words(late_command_.first.get(), command);
    sweep();
  };
  const Limits& limits = job.policy.limits;
  DiskWatch disk(find_kept_folders(plan, job.facts, is_limited(limits.disk)), limits.disk,
                 options.disk_used);
  Watch watch{sandbox_,           limits, signals,  streams_, cgroup_,
              options.extensions, hold_,  on_built, filter_};
  if (late_command_.first) watch.before_start = await_command;
  watch.began_ms = options.began_ms;
  watch.disk = &disk;
  watch.outer = &outer;
  Ending ending = cordon::supervise(watch);
  may_be_stuck_ = ending.abandoned;
  if (options.head_start) free_after_exit(ending.root, std::move(ending.mounts));
  ending.root.reset();
  ending.mounts.reset();
  // After kEnded only init is left, and it ends when its channel is closed.
  leave_init_ = options.idle_init && ending.emptied;
  if (leave_init_) *options.idle_init = std::move(sandbox_.channel);
  return ending;
}

}  // namespace cordon
