#include "backend/native/attempt.hpp"

#include <sched.h>

#include "base/file.hpp"
#include "base/message.hpp"
#include "confine/affinity.hpp"
#include "confine/late_plan.hpp"
#include "plan/seccomp/exceptions.hpp"
#include "supervise/call_listener.hpp"

namespace cordon {

Attempt::Attempt(const Job& job, const Plan& plan, Extent extent, Cgroup* cgroup)
    : frame_(extent == kFrameOnly ? plan : Plan()),
      cgroup_(cgroup),
      filter_(filter_for(plan.filter, plan.inside)),
      streams_(job.options.stdio, {.output = job.policy.limits.output,
                                   .other_user = plan.outside.uid != job.facts.caller.id.uid,
                                   .owns_devices = plan.outside.uid == 0}) {
  const WatchFilters watching = make_watch_filters(plan, filter_);
  Launch launch = launch_for(job, extent == kFrameOnly ? frame_ : plan, streams_, cgroup);
  launch.filter = watching.plain.empty() ? filter_ : watching.plain;
  if (!plan.watch.any()) launch.unwatched_filter = filter_;
  launch.watch_filter = watching.notifying;
  auto [ours, theirs] = make_channel();
  command_channel_ = std::move(ours);
  launch.command_channel = theirs.get();
  launch.reports_space = is_limited(job.policy.limits.disk);
  if (extent == kFrameOnly) {
    launch.partial_plan = &frame_;
    frame_.cpus = own_cpus();
    host_mounts_ = open_file("/proc/self/mounts", O_RDONLY);
  }
  hold_ = launch.hold;
  init_ = fork_init(launch);  // the child continues in Init::run(), in confine/init.cpp
  process_ = Process(init_.init);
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
  const bool steered = frame_.cpus.size() > 1 && keep_to_cpus(init_.init, cpus);
  wake();
  if (steered) keep_to_cpus(init_.init, frame_.cpus);
}

Attempt::~Attempt() {
  if (!may_be_stuck_) return;
  process_.signal(SIGKILL);
  process_.wait_unless_stuck(500);
}

bool Attempt::send_rest_of_plan(const Job& job, const Plan& plan) {
  // Looking at a path can have an automounter mount it.
  const bool mounts_have_changed = wait_until_ready({host_mounts_.get(), POLLPRI}, 0);
  if (!has_same_frame(plan, frame_) || mounts_have_changed) return false;
  hold_ = has_to_hold(job);
  // This process is about to sleep, and the command's is busy on another CPU.
  steer_init({sched_getcpu()}, [&] { send_late_plan(init_.channel.get(), plan, hold_); });
  return true;
}

void Attempt::make_supervisor(const Job& job, const Plan& plan, const OuterLimits& outer,
                              const Signals& signals) {
  const RunOptions& options = job.options;
  for (Extension* extension : options.extensions)
    extension->on_launch();  // forks the guard process
  const Limits& limits = job.policy.limits;
  disk_.emplace(find_kept_folders(plan, job.facts, is_limited(limits.disk)), limits.disk,
                options.disk_used);
  CgroupEntry deputys;
  if (cgroup_) deputys = options.entries >= 0 ? cgroup_->share_among_commands() : cgroup_->entry();
  if (!plan.filter.nested) deputy_.emplace(plan, filter_, std::move(deputys));
  supervisor_.emplace(
      Supervisor::Run{limits, signals, &streams_, cgroup_, options.extensions, options.began_ms},
      init_,
      InitSupervisor::Options{hold_, *disk_, &outer, filter_, deputy_ ? &*deputy_ : nullptr});
}

void Attempt::start(const Strings& command) {
  supervisor_.value().start();
  send_words(command_channel_.get(), command);  // become_command() waits for this, then executes it
}

Ending Attempt::wait() {
  Ending ending = supervisor_.value().wait();
  is_emptied_ = ending.emptied;
  may_be_stuck_ = ending.abandoned;
  return ending;
}

}  // namespace cordon
