#include "backend/landlock/landlock.hpp"

#include <sys/wait.h>

#include <array>

#include "backend/landlock/plan.hpp"
#include "backend/landlock/subreaper.hpp"
#include "backend/native/failure.hpp"
#include "backend/native/native.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/scratch.hpp"
#include "host/kernel.hpp"
#include "plan/planner.hpp"
#include "plan/seccomp/filter.hpp"
#include "supervise/cgroup/cpu_reservation.hpp"
#include "supervise/supervisor.hpp"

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

// Waits until the subreaper has ended the run, on every way out.
struct Kept {
  ~Kept() {
    subreaper.channel.reset();
    if (may_be_stuck) {
      Process(subreaper.init).wait_unless_stuck(500);
    } else {
      retry([&] { return waitpid(subreaper.init, nullptr, 0); });
    }
  }
  Started subreaper;
  bool may_be_stuck = false;
};

Ending launch_and_supervise(const Job& job, const LandlockPlan& planned, const Signals& signals,
                            Cgroup* cgroup, const ScratchFolder& scratch) {
  const Plan& plan = planned.plan;
  const FilterProgram filter = filter_for(plan.filter);
  Streams streams(job.options.stdio, {.output = job.policy.limits.output,
                                      .other_user = plan.outside.uid != job.facts.caller.id.uid});
  Launch launch = launch_for(job, plan, streams, cgroup);
  launch.filter = filter;
  const Fd ruleset = make_ruleset(planned.rules);
  Kept kept{start_subreaper(launch, planned.rules, ruleset)};
  streams.close_inside_ends();
  // While the subreaper starts, and the command's process compiles its filter.
  create_folders(planned);
  add_paths(ruleset, planned.rules);
  DiskWatch disk({.on_host = {scratch.path()}});
  const OuterLimits outer = read_outer_limits();
  Watch watch{kept.subreaper, job.policy.limits,
              signals,        streams,
              cgroup,         job.options.extensions,
              true,           [&] { sweep_cgroups(job.options.cgroup_parent); }};
  watch.began_ms = job.options.began_ms;
  watch.disk = &disk;
  watch.outer = &outer;
  Ending ending = supervise(watch);
  kept.may_be_stuck = ending.abandoned;
  ending.usage.private_full = false;  // its /run is the host's
  return ending;
}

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

void LandlockBackend::run(const Job& job, Receipt& receipt) const {
  const Signals signals;
  const int abi = required_abi();
  const Limits& limits = job.policy.limits;
  Plan with_mounts = plan_for(job, abi);
  const ScratchFolder scratch = make_scratch(with_mounts.outside);
  LandlockPlan planned = translate_for_landlock(std::move(with_mounts), job, abi,
                                                Resolver().resolve(scratch.path()).real);
  const auto cgroup =
      needs_cgroup(limits) ? make_cgroup(limits, job.options.cgroup_parent) : nullptr;
  const CpuReservation reservation(limits, nullptr);
  planned.plan.cpus = reservation.view().cpus;
  const Ending ending = launch_and_supervise(job, planned, signals, cgroup.get(), scratch);

  if (!record_ending(ending, planned.plan, job, cgroup.get(), receipt)) return;
  receipt.backend["abi"] = concat(abi);
  receipt.enforced.masks = planned.masks;
  if (!planned.rules.network) receipt.network.emplace();
}

}  // namespace cordon
