#include "backend/native/init_launch.hpp"

#include "backend/native/failure.hpp"
#include "plan/seccomp/filter.hpp"

namespace cordon {

bool has_to_hold(const Job& job) {
  // Init gets its deadline with the order to start, and --disk counts from then.
  if (is_limited(job.policy.limits.timeout) || is_limited(job.policy.limits.disk)) return true;
  return std::any_of(job.options.extensions.begin(), job.options.extensions.end(),
                     [](const Extension* extension) { return extension->holds_the_start(); });
}

Launch launch_for(const Job& job, const Plan& plan, Streams& streams, const Cgroup* cgroup) {
  return {
      .plan = plan,
      .stdio = streams.inside(),
      .stdin_file = streams.stdin_file(),
      .terminal = streams.terminal() ? std::optional(streams.terminal()->wanted()) : std::nullopt,
      .keep_fds = job.options.keep_fds,
      .cgroup = cgroup ? cgroup->entry() : CgroupEntry(),
      .hold = has_to_hold(job),
      .entries = job.options.entries};
}

void record_enforced(const Plan& plan, const Job& job, const Cgroup* cgroup, Enforced& enforced) {
  if (cgroup) {
    enforced.limits = cgroup->applied();
    enforced.cgroup = cgroup->version();
  }
  for (const auto member : {&Limits::timeout, &Limits::cpu_time, &Limits::output, &Limits::disk}) {
    enforced.limits.*member = job.policy.limits.*member;
  }
  enforced.limits.rlimits = plan.rlimits;
  if (plan.private_bytes != 0) enforced.private_bytes = plan.private_bytes;
  enforced.filter = filter_name(plan.filter);
  enforced.missing = plan.missing;
}

bool record_ending(const Ending& ending, const Plan& plan, const Job& job, const Cgroup* cgroup,
                   Receipt& receipt) {
  receipt.outcome = ending.failure ? explain_failure(*ending.failure, plan, job, receipt.command)
                                   : ending.outcome;
  if (!ending.built || (ending.failure && ending.failure->kind == InitReport::kFailed))
    return false;
  record_enforced(plan, job, cgroup, receipt.enforced);
  receipt.enforced.outer_limits = ending.outer_limits;
  receipt.usage = ending.usage;
  receipt.interrupted = ending.interrupted;
  receipt.asked_to_end = ending.asked_to_end;
  return true;
}

}  // namespace cordon
