#include "runner/lasting/command_policy.hpp"

#include "base/error.hpp"
#include "policy/request_rules.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

[[noreturn]] void refuse_looser(std::string_view option, const std::string& sandboxs) {
  throw Refusal(concat("a command's ", option, " can only be tighter than the sandbox's, which is ",
                       sandboxs),
                "ask for less, or start a sandbox with more");
}

}  // namespace

void require_command_fields(const Policy& asked) {
  Policy allowed{.chdir = asked.chdir,
                 .user = asked.user,
                 .environment = asked.environment,
                 .limits = asked.limits};
  allowed.limits.shm = allowed.limits.disk = std::nullopt;
  if (allowed == asked) return;
  throw Refusal(
      "a command in a lasting sandbox takes only --env, --secret, --chdir, --user and limits "
      "other than --disk and --shm-size",
      "give the rest to cordon start");
}

Policy policy_for_command(const Policy& sandbox, const Policy& asked) {
  require_command_fields(asked);
  for (const auto& field : kLimitFields) {
    const Limit& most = sandbox.limits.*field.member;
    if (is_limited(most) && (asked.limits.*field.member).value_or(0) > *most)
      refuse_looser(field.option, format_limit(field.unit, *most));
  }
  for (const auto& [name, value] : asked.limits.rlimits) {
    const auto most = sandbox.limits.rlimits.find(name);
    if (most != sandbox.limits.rlimits.end() && value > most->second)
      refuse_looser("--rlimit " + name, concat(most->second));
  }
  Policy policy = sandbox;
  merge(policy, asked);
  validate(policy);
  validate_host_secrets(policy);
  return policy;
}

}  // namespace cordon
