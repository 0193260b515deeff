#include "backend/landlock/landlock.hpp"

#include <linux/seccomp.h>

#include <array>

#include "backend/landlock/plan.hpp"
#include "backend/landlock/subreaper.hpp"
#include "backend/native/init_launch.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/scratch.hpp"
#include "host/kernel.hpp"
#include "plan/planner.hpp"
#include "plan/seccomp/exceptions.hpp"
#include "policy/request_rules.hpp"
#include "supervise/cgroup/cpu_reservation.hpp"

namespace cordon {
namespace {

int required_abi() {
  const int abi = landlock_abi();
  if (abi > 0) return abi;
  throw Refusal("Landlock is switched off in this kernel, or a container's filter refuses it",
                "add landlock to the kernel's lsm= list (see /sys/kernel/security/lsm), or use "
                "Docker 23 or later");
}

Plan plan_for(const Job& job, int abi) {
  if (inspects_requests(job.policy.network)) {
    throw Refusal("the landlock backend has no relay, which --rule and --secret-for need",
                  "leave them out, or use --backend native");
  }
  if (needs_relay(job.policy) || job.policy.image) {
    throw Refusal(
        "the landlock backend has no network or root of its own, which --allow, "
        "--allow-private, --publish and --image need",
        "leave them out (--net host shares all of the network), or use --backend native");
  }
  if (job.policy.syscalls.nested.value_or(false)) {
    throw Refusal("the landlock backend cannot enforce --nested: Landlock forbids mounting",
                  "leave it out, or use --backend native");
  }
  const RootMethod root = job.facts.caller.is_root ? RootMethod::kShielded : RootMethod::kNotRoot;
  Plan plan = make_plan(job.policy, job.facts, {.landlock_abi = abi, .root = root});
  // A copy lies in the caller's scratch folder, which no other user can enter.
  if (plan.outside.uid != job.facts.caller.id.uid && !job.facts.substitutes.folders.empty()) {
    throw Refusal("the landlock backend cannot give root a copy of another user's workspace",
                  concat("run cordon as its owner, uid ", plan.outside.uid));
  }
  for (Extension* extension : job.options.extensions) extension->amend(plan);
  return plan;
}

LandlockPlan dry_plan(const Job& job) {
  const int abi = required_abi();
  return translate_for_landlock(plan_for(job, abi), job, abi, join_path(scratch_root(), "RUN"));
}

// Where root's command runs as the workspace's owner, its scratch folder has to be that user's.
class ActingAs {
 public:
  explicit ActingAs(Identity id) {
    check(setegid(id.gid), "act as the workspace's owner");
    check(seteuid(id.uid), "act as the workspace's owner");
  }
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs() {
    if (seteuid(own_.uid) < 0 || setegid(own_.gid) < 0) std::terminate();
  }

 private:
  const Identity own_{geteuid(), getegid()};
};

ScratchFolder make_scratch(Identity owner) {
  const ActingAs acting(owner);
  sweep_scratch();
  return {};
}

void create_folders(const LandlockPlan& planned) {
  const ActingAs acting(planned.plan.outside);
  planned.relocation.create_folders();
}

class LandlockSandbox : public BackendSandbox {
 public:
  LandlockSandbox(const Job& job, Receipt& receipt, int abi, Plan with_mounts)
      : job_(job),
        receipt_(receipt),
        scratch_(make_scratch(with_mounts.outside)),
        planned_(translate_for_landlock(std::move(with_mounts), job, abi,
                                        Resolver().resolve(scratch_.path()).real)),
        cgroup_(needs_cgroup(limits_) ? make_cgroup(limits_, job.options.cgroup_parent) : nullptr),
        streams_(job.options.stdio,
                 {.output = limits_.output,
                  .other_user = planned_.plan.outside.uid != job.facts.caller.id.uid}) {
    planned_.plan.cpus = reservation_.view().cpus;
  }

  // The subreaper ends the run once its channel is closed, so it must not be killed.
  ~LandlockSandbox() override {
    subreaper_.channel.reset();
    may_be_stuck_ ? process_.wait_unless_stuck(500) : process_.reap();
  }

  void start(const Strings& command) override {
    FilterProgram filter = filter_for(planned_.plan.filter, planned_.plan.outside);
    // The broker sees each chmod, and can tell a folder from a file.
    const FilterProgram setgid = catch_setgid_modes(filter, SECCOMP_RET_ALLOW);
    planned_.rules.refuses_setgid_files = !setgid.empty();
    filter = joined(setgid, filter);
    Launch launch = launch_for(job_, planned_.plan, streams_, cgroup_.get());
    launch.command = command;
    launch.filter = filter;
    const Fd ruleset = make_ruleset(planned_.rules);
    subreaper_ = start_subreaper(launch, planned_.rules, ruleset);
    process_ = Process(subreaper_.init);
    streams_.close_inside_ends();
    // This overlaps the start of the subreaper, and the compiling of the command's filter.
    create_folders(planned_);
    add_paths(ruleset, planned_.rules);
  }

  void wait() override {
    DiskWatch disk({.on_host = {scratch_.path()}});
    const OuterLimits outer = read_outer_limits();
    const RunOptions& options = job_.options;
    InitSupervisor supervisor(
        {limits_, signals_, &streams_, cgroup_.get(), options.extensions, options.began_ms},
        subreaper_, {.hold = true, .disk = disk, .outer = &outer});
    supervisor.start();
    if (supervisor.await_built()) sweep_cgroups(options.cgroup_parent);
    Ending ending = supervisor.wait();
    may_be_stuck_ = ending.abandoned;
    ending.usage.private_full = false;  // its /run is the host's
    if (!record_ending(ending, planned_.plan, job_, cgroup_.get(), receipt_)) return;
    receipt_.backend["abi"] = concat(planned_.rules.abi);
    receipt_.enforced.masks = planned_.masks;
    if (!planned_.rules.network) receipt_.network.emplace();
  }

 private:
  const Job job_;
  Receipt& receipt_;
  const Limits& limits_ = job_.policy.limits;
  const Signals signals_;
  const ScratchFolder scratch_;
  LandlockPlan planned_;
  const std::unique_ptr<Cgroup> cgroup_;
  const CpuReservation reservation_{limits_, nullptr};
  Streams streams_;
  Started subreaper_{};
  Process process_;
  bool may_be_stuck_ = false;
};

}  // namespace

Strings LandlockBackend::missing(const Job& job) const { return dry_plan(job).plan.missing; }

Strings LandlockBackend::describe(const Job& job) const {
  constexpr std::array<std::string_view, 6> kVerbs{"list ",   "read ",   "write ",
                                                   "device ", "socket ", "read "};
  const LandlockPlan planned = dry_plan(job);
  compile_filter(planned.plan.filter);  // refuses unknown names
  Strings lines{concat("landlock ABI ", planned.rules.abi),
                concat("user ", planned.plan.outside.uid, ":", planned.plan.outside.gid)};
  for_each_rule(planned.rules, [&](Right right, const std::string& path) {
    lines.push_back(concat(kVerbs.at(static_cast<size_t>(right)), printable(path)));
  });
  lines.emplace_back("change modes, owners, times and attributes only where writing is allowed");
  if (!planned.rules.refused_calls.empty())
    lines.push_back("refuse " + join(planned.rules.refused_calls, " "));
  if (!planned.rules.network) lines.emplace_back("refuse network sockets");
  if (!planned.rules.guards_unix_sockets()) lines.emplace_back("refuse Unix sockets");
  const Strings rest = describe_lockdown(planned.plan);
  lines.insert(lines.end(), rest.begin(), rest.end());
  return lines;
}

std::unique_ptr<BackendSandbox> LandlockBackend::create(const Job& job, Receipt& receipt) {
  const int abi = required_abi();
  return std::make_unique<LandlockSandbox>(job, receipt, abi, plan_for(job, abi));
}

}  // namespace cordon
