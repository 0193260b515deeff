#include "backend/native.hpp"

#include <sys/wait.h>

#include "backend/disk_layers.hpp"
#include "backend/native_failure.hpp"
#include "base/message.hpp"
#include "base/scratch.hpp"
#include "confine/report.hpp"
#include "host/kernel.hpp"
#include "plan/filter.hpp"
#include "plan/planner.hpp"
#include "supervise/allotment.hpp"
#include "supervise/call_listener.hpp"
#include "supervise/supervisor.hpp"

namespace cordon {
namespace {

// In a range that neither distributions nor systemd hand out, and different for each live run.
uint32_t spare_id() { return 0x7000'0000U + static_cast<uint32_t>(getpid()); }

RootMethod preferred_root_method(const Job& job) {
  if (!job.facts.caller.is_root) return RootMethod::kNotRoot;
  // Device nodes cannot be id-mapped, and a server knows its client by the real uid.
  const auto& files = job.policy.filesystem;
  return files.devices.empty() && files.sockets.empty() ? RootMethod::kMapped
                                                        : RootMethod::kShielded;
}

Plan plan_for(const Job& job, RootMethod root, const LimitView& limits = {}) {
  KernelFacts kernel{landlock_abi(), root, spare_id(), {}, limits};
  if (root == RootMethod::kShielded) kernel.exposure = find_root_exposure();
  Plan plan = make_plan(job.policy, job.facts, kernel);
  for (Companion* companion : job.options.companions) companion->amend(plan);
  return plan;
}

void record_namespaces(const Plan& plan, Enforced& enforced) {
  enforced.namespaces = {"user", "mount", "pid", "ipc", "uts", "cgroup"};
  if (plan.own_network) enforced.namespaces.emplace_back("net");
  for (const auto& [target, action, optional] : plan.steps) {
    const auto* seal = std::get_if<Seal>(&action);
    const bool masks_with_grants = seal && seal->hides && target != "/";
    if (masks_with_grants || std::holds_alternative<Mask>(action)) enforced.masks.push_back(target);
    const auto* folder = std::get_if<Private>(&action);
    if (folder && target == "/dev/shm") enforced.limits.shm = folder->size;
  }
  if (plan.root != RootMethod::kNotRoot) {
    enforced.methods["root"] = plan.root == RootMethod::kMapped ? "mapped" : "shielded";
  }
}

// Ends and reaps init on every way out.
class InitGuard {
 public:
  explicit InitGuard(pid_t init) : init_(init) {}
  InitGuard(const InitGuard&) = delete;
  InitGuard& operator=(const InitGuard&) = delete;
  ~InitGuard() {
    if (init_ < 0) return;
    kill(init_, SIGKILL);
    retry([&] { return waitpid(init_, nullptr, 0); });
  }
  void dismiss() { init_ = -1; }

 private:
  pid_t init_;
};

Ending launch_and_supervise(const Job& job, const Plan& plan, const Signals& signals,
                            Cgroup* cgroup) {
  const RunOptions& options = job.options;
  const FilterProgram custom =
      plan.filter.is_builtin() ? FilterProgram() : compile_filter(plan.filter);
  const auto filter =
      custom.empty() ? builtin_filter(plan.filter.nested, plan.filter.for_root) : custom;
  const auto watching = plan.watch.any() ? make_watch_filters(plan.watch, filter) : WatchFilters();
  Streams streams(options.stdio, {.output = job.policy.limits.output,
                                  .other_user = plan.outside.uid != job.facts.caller.id.uid,
                                  .owns_devices = plan.outside.uid == 0});
  Launch launch = launch_for(job, plan, streams, cgroup);
  launch.filter = plan.watch.any() ? watching.plain : filter;
  launch.watch_filter = watching.notifying;
  const auto late = options.await_command ? make_channel() : std::pair<Fd, Fd>();
  launch.late_command = late.second.get();
  const Started sandbox = start_sandbox(launch);
  InitGuard guard(sandbox.init);
  streams.close_inside_ends();
  for (Companion* companion : options.companions) companion->prepare();
  const auto sweep = [&] {
    sweep_cgroups(options.cgroup_parent);
    sweep_scratch();
  };
  const auto give_command = [&] {
    if (late.first) send_words(late.first.get(), options.await_command(sandbox.channel.get()));
  };
  Ending ending = supervise({sandbox, job.policy.limits, signals, streams, cgroup,
                             options.companions, launch.hold, sweep, filter, give_command});
  // After kEnded only init is left, and it is on its way out.
  if (options.last_in_process && ending.emptied) guard.dismiss();
  return ending;
}

}  // namespace

Launch launch_for(const Job& job, const Plan& plan, Streams& streams, const Cgroup* cgroup) {
  return {
      .plan = plan,
      .command = job.command,
      .stdio = streams.inside(),
      .stdin_file = streams.stdin_file(),
      .terminal = streams.terminal() ? std::optional(streams.terminal()->wanted()) : std::nullopt,
      .keep_fds = job.options.keep_fds,
      .cgroup = cgroup ? cgroup->entry() : CgroupEntry(),
      .hold = !job.options.companions.empty()};
}

bool record_ending(const Ending& ending, const Plan& plan, const Job& job, const Cgroup* cgroup,
                   Receipt& receipt) {
  receipt.outcome = ending.failure ? explain_failure(*ending.failure, plan, job) : ending.outcome;
  if (!ending.built || (ending.failure && ending.failure->kind == Report::kFailed)) return false;
  Enforced& enforced = receipt.enforced;
  if (cgroup) {
    enforced.limits = cgroup->applied();
    enforced.cgroup = cgroup->version();
  }
  for (const auto member : {&Limits::timeout, &Limits::cpu_time, &Limits::output}) {
    enforced.limits.*member = job.policy.limits.*member;
  }
  enforced.limits.rlimits = plan.rlimits;
  enforced.filter = filter_name(plan.filter);
  enforced.missing = plan.missing;
  receipt.usage = ending.usage;
  receipt.interrupted = ending.interrupted;
  receipt.asked_to_end = ending.asked_to_end;
  return true;
}

Strings NativeBackend::missing(const Job& job) const {
  return plan_for(job, preferred_root_method(job)).missing;
}

Strings NativeBackend::describe(const Job& job) const {
  const Allotment allotment(job.policy.limits, nullptr);
  const Plan plan = plan_for(job, preferred_root_method(job), allotment.view());
  if (!plan.filter.is_builtin()) compile_filter(plan.filter);  // refuses unknown names
  return cordon::describe(plan);
}

void NativeBackend::run(const Job& job, Receipt& receipt) const try {
  const Signals signals;
  const Limits& limits = job.policy.limits;
  const bool nested = job.policy.syscalls.nested.value_or(false);
  Cgroup* const shared = job.options.shared_cgroup;
  const auto own = needs_cgroup(limits) && !shared
                       ? make_cgroup(limits, job.options.cgroup_parent, nested)
                       : nullptr;
  Cgroup* const cgroup = shared ? shared : own.get();
  const Allotment allotment(limits, cgroup);
  Plan plan = plan_for(job, preferred_root_method(job), allotment.view());
  const auto layers = move_layers_to_disk_if_needed(plan);
  Ending ending = launch_and_supervise(job, plan, signals, cgroup);
  // Only trying tells whether every granted file system can be id-mapped. Nothing has run yet.
  if (plan.root == RootMethod::kMapped && ending.failure &&
      ending.failure->stage == Report::kIdMap) {
    if (ending.asked_to_end != 0) {
      receipt.outcome = Cancelled{ending.asked_to_end};
      return;
    }
    plan = plan_for(job, RootMethod::kShielded, allotment.view());
    ending = launch_and_supervise(job, plan, signals, cgroup);
  }

  if (!record_ending(ending, plan, job, cgroup, receipt)) return;
  record_namespaces(plan, receipt.enforced);
  if (plan.own_network) receipt.network = NetworkLog{.unresolved = std::move(ending.unresolved)};
} catch (const StageError& error) {
  receipt.outcome = namespace_failure(error.code(), error.what(), job.facts.caller);
}

}  // namespace cordon
