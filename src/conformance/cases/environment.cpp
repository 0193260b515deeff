#include "conformance/fixture.hpp"
#include "policy/write.hpp"

namespace cordon::conformance {
namespace {

// Another process rebuilds the run from nothing but the policy's text.
Sighting through_guardian(const Fixture& fixture, const Case& item) {
  const RunRequest request = fixture.request_for(item);
  const std::string policy = fixture.file("policy.json", policy_text(resolved_policy(request)));
  HostCommand guardian{{fixture.subject().helper, "run", "--policy", policy, "--"}};
  guardian.arguments.insert(guardian.arguments.end(), request.command.begin(),
                            request.command.end());
  for (const auto entry : current_caller().environment) guardian.environment.emplace_back(entry);
  return sighting_of(capture(guardian));
}

}  // namespace

Cases environment_cases(Fixture& fixture) {
  const Strings look{"variable", kCanaryVariable};
  const Strings pass{"--env", kCanaryVariable};
  const auto guardian = [&fixture](const Case& item) { return through_guardian(fixture, item); };
  return {
      {.id = "env.declared_name_passed", .act = look, .options = pass},
      {.id = "env.set_value_passed",
       .act = {"variable", "GIVEN"},
       .options = {"--env", concat("GIVEN=", kCanary)}},
      {"env.undeclared_name_withheld", "env.declared_name_passed", look},
      {.id = "guardian.workspace_write_admitted",
       .act = {"create", "guarded"},
       .observe = guardian},
      {.id = "guardian.outside_write_refused",
       .sibling = "guardian.workspace_write_admitted",
       .act = {"append", fixture.file("outside/guarded")},
       .observe = guardian},
      {.id = "guardian.declared_env_name_passed",
       .act = look,
       .options = pass,
       .observe = guardian},
      {.id = "guardian.undeclared_env_name_withheld",
       .sibling = "guardian.declared_env_name_passed",
       .act = look,
       .observe = guardian},
  };
}

}  // namespace cordon::conformance
