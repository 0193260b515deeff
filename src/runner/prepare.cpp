#include "runner/prepare.hpp"

#include "base/setup_bounds.hpp"
#include "base/units.hpp"
#include "host/git/variables.hpp"
#include "image/root.hpp"
#include "runner/hung_mounts.hpp"

namespace cordon {

Preparation::Preparation(const RunRequest& request, Purpose purpose, uint64_t least_time_ms)
    : request_(request), ceilings_(request.ceilings) {
  const Caller& caller = prepared_.facts.caller = current_caller();
  const Policy asked = ceilings_.impose(request.policy, caller);
  if (purpose == kRun && is_limited(asked.limits.timeout)) {
    prepared_.began_ms = monotonic_ms();
    prepared_.deadline_ms = *prepared_.began_ms + std::max(*asked.limits.timeout, least_time_ms);
  }
  const SetupBounds bounds(prepared_.deadline_ms);
  if (prepared_.deadline_ms) probe_for_hung_mounts(asked, caller, *prepared_.deadline_ms);
  auto [policy, notice] = resolve_policy(asked, caller, resolver_);
  pin_image(policy, caller);
  if (policy.workspace.path) prepared_.facts.workspace = resolver_.resolve(*policy.workspace.path);
  prepared_.policy = std::move(policy);
  prepared_.notice = std::move(notice);
}

Prepared Preparation::finish() && {
  const SetupBounds bounds(prepared_.deadline_ms);
  // Under a ceiling the caller has to ask for the grant, so that a variable causes no refusal.
  if (!has_ceilings()) grant_named_git(resolver_, prepared_.facts.caller, prepared_.policy);
  prepared_.facts = gather_facts(prepared_.policy, std::move(prepared_.facts.caller), resolver_);
  ceilings_.enforce(prepared_.policy, request_.options, prepared_.facts, resolver_);
  return std::move(prepared_);
}

}  // namespace cordon
