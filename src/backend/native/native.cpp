#include "backend/native/native.hpp"

#include "backend/native/attempt.hpp"
#include "backend/native/disk_layers.hpp"
#include "backend/native/failure.hpp"
#include "confine/report.hpp"
#include "host/kernel.hpp"
#include "plan/planner.hpp"
#include "plan/seccomp/filter.hpp"
#include "supervise/cgroup/cpu_reservation.hpp"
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
  KernelFacts kernel{landlock_abi(), root, spare_id(), {}, limits, /*has_git_views=*/true};
  if (root == RootMethod::kShielded) kernel.exposure = find_root_exposure();
  Plan plan = make_plan(job.policy, job.facts, kernel);
  for (Extension* extension : job.options.extensions) extension->amend(plan);
  return plan;
}

void record_namespaces(const Plan& plan, Enforced& enforced) {
  enforced.namespaces = {"user", "mount", "pid", "ipc", "uts", "cgroup"};
  if (plan.own_network) enforced.namespaces.emplace_back("net");
  for (const auto& [target, action, optional] : plan.rules) {
    const auto* seal = std::get_if<Seal>(&action);
    const bool masks_with_grants = seal && seal->hides && target != "/";
    if (masks_with_grants || std::holds_alternative<Hide>(action)) enforced.masks.push_back(target);
    const auto* folder = std::get_if<Private>(&action);
    if (folder && target == "/dev/shm") enforced.limits.shm = folder->size;
  }
  if (plan.root != RootMethod::kNotRoot) {
    enforced.methods["root"] = plan.root == RootMethod::kMapped ? "mapped" : "shielded";
  }
}

std::unique_ptr<Cgroup> own_cgroup(const Job& job) {
  if (!needs_cgroup(job.policy.limits) || job.options.shared_cgroup) return nullptr;
  return make_cgroup(job.policy.limits, job.options.cgroup_parent,
                     job.policy.syscalls.nested.value_or(false));
}

}  // namespace

struct HeadStart {
  std::unique_ptr<Cgroup> cgroup;
  std::unique_ptr<Attempt> attempt;
  std::exception_ptr failure;  // kept for run(), so that what is wrong with the policy comes first
};

std::shared_ptr<HeadStart> start_ahead(const Job& job) {
  auto ahead = std::make_shared<HeadStart>();
  try {
    ahead->cgroup = own_cgroup(job);
    const KernelFacts kernel{.root = preferred_root_method(job), .spare_id = spare_id()};
    ahead->attempt = std::make_unique<Attempt>(job, plan_frame(job.policy, job.facts, kernel),
                                               Attempt::kFrameOnly, ahead->cgroup.get());
  } catch (const std::exception&) {
    ahead->failure = std::current_exception();
  }
  return ahead;
}

bool has_to_hold(const Job& job) {
  // Init gets its deadline with the order to start, and --disk counts from then.
  if (is_limited(job.policy.limits.timeout) || is_limited(job.policy.limits.disk)) return true;
  return std::any_of(job.options.extensions.begin(), job.options.extensions.end(),
                     [](const Extension* extension) { return extension->holds_the_start(); });
}

Launch launch_for(const Job& job, const Plan& plan, Streams& streams, const Cgroup* cgroup) {
  return {
      .plan = plan,
      .command = job.command,
      .stdio = streams.inside(),
      .stdin_file = streams.stdin_file(),
      .terminal = streams.terminal() ? std::optional(streams.terminal()->wanted()) : std::nullopt,
      .keep_fds = job.options.keep_fds,
      .cgroup = cgroup ? cgroup->entry() : CgroupEntry(),
      .hold = has_to_hold(job)};
}

bool record_ending(const Ending& ending, const Plan& plan, const Job& job, const Cgroup* cgroup,
                   Receipt& receipt) {
  receipt.outcome = ending.failure ? explain_failure(*ending.failure, plan, job) : ending.outcome;
  if (!ending.built || (ending.failure && ending.failure->kind == InitReport::kFailed))
    return false;
  Enforced& enforced = receipt.enforced;
  if (cgroup) {
    enforced.limits = cgroup->applied();
    enforced.cgroup = cgroup->version();
  }
  for (const auto member : {&Limits::timeout, &Limits::cpu_time, &Limits::output, &Limits::disk}) {
    enforced.limits.*member = job.policy.limits.*member;
  }
  enforced.limits.rlimits = plan.rlimits;
  enforced.outer_limits = ending.outer_limits;
  if (plan.private_bytes != 0) enforced.private_bytes = plan.private_bytes;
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
  const CpuReservation reservation(job.policy.limits, nullptr);
  const Plan plan = plan_for(job, preferred_root_method(job), reservation.view());
  if (!plan.filter.is_builtin()) compile_filter(plan.filter);  // refuses unknown names
  return cordon::describe(plan);
}

void NativeBackend::run(const Job& job, Receipt& receipt) const try {
  const Signals signals;
  HeadStart none;
  HeadStart& start = job.options.head_start ? *job.options.head_start : none;
  if (start.failure) std::rethrow_exception(start.failure);
  // From here on they end with this call, and the sandbox before its cgroup.
  const auto own = start.cgroup ? std::move(start.cgroup) : own_cgroup(job);
  Cgroup* const cgroup = own ? own.get() : job.options.shared_cgroup;
  std::unique_ptr<Attempt> ahead = std::move(start.attempt);
  const OuterLimits outer = read_outer_limits();
  const auto attempt = [&](const Plan& plan) {
    auto sandbox = std::move(ahead);
    if (sandbox && !sandbox->complete(job, plan)) sandbox.reset();
    if (!sandbox) sandbox = std::make_unique<Attempt>(job, plan, Attempt::kWholePlan, cgroup);
    return sandbox->supervise(job, plan, outer, signals);
  };

  const CpuReservation reservation(job.policy.limits, cgroup, &outer);
  Plan plan = plan_for(job, preferred_root_method(job), reservation.view());
  const auto layers = move_layers_to_disk_if_needed(plan);
  Ending ending = attempt(plan);
  // Only trying tells whether every granted file system can be id-mapped. Nothing has run yet.
  if (plan.root == RootMethod::kMapped && ending.failure &&
      ending.failure->stage == InitReport::kIdMap) {
    if (ending.asked_to_end != 0) {
      receipt.outcome = Cancelled{ending.asked_to_end};
      return;
    }
    plan = plan_for(job, RootMethod::kShielded, reservation.view());
    ending = attempt(plan);
  }

  if (!record_ending(ending, plan, job, cgroup, receipt)) return;
  record_namespaces(plan, receipt.enforced);
  if (plan.own_network) receipt.network = NetworkLog{.unresolved = std::move(ending.unresolved)};
} catch (const StageError& error) {
  receipt.outcome = namespace_failure(error.code(), error.what(), job.facts.caller);
}

}  // namespace cordon
