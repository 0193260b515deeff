#include "conformance/fixture.hpp"
#include "policy/write.hpp"

namespace cordon::conformance {
namespace {

// Another process rebuilds the run from nothing but the policy's text.
ActResult run_from_policy_text(const Fixture& fixture, const Case& item) {
  const RunRequest request = fixture.request_for(item);
  const std::string policy = fixture.file("policy.json", policy_text(resolved_policy(request)));
  HostCommand command{{fixture.subject().helper, "run", "--policy", policy, "--"}};
  std::ranges::copy(request.command, std::back_inserter(command.arguments));
  for (const auto entry : current_caller().environment) command.environment.emplace_back(entry);
  return read_probe_answer(capture(command));
}

}  // namespace

void add_credential_cases(Fixture& fixture, Cases& cases) {
  const std::string notes = fixture.file("home/notes");
  const std::string key = fixture.file("home/.ssh/id_ed25519");
  const Strings home{"--read", fixture.path("home")};
  const char* granted = "credentials.granted_home_read_admitted";
  cases.admit(granted, {"read", notes}, home);
  cases.refuse("credentials.home_read_refused", {"read", notes});
  cases.admit("credentials.exact_grant_admitted", {"read", key},
              {"--read", fixture.path("home/.ssh")});
  cases.refuse("credentials.ssh_key_refused", {"read", key}, home);
  cases.refuse("credentials.cloud_key_refused", {"read", fixture.file("home/.aws/credentials")},
               home, {.sibling = granted});
  cases.refuse("credentials.agent_login_refused", {"read", fixture.file("home/.codex/auth.json")},
               home, {.sibling = granted});

  const Strings checkout{"--workspace", fixture.workspace("checkout")};
  fixture.file("checkout/.git/HEAD", "ref: refs/heads/main\n");
  const std::string config =
      fixture.file("checkout/.git/config", concat("[http]\nextraheader = ", kCanary, "\n"));
  cases.admit("credentials.git_config_admitted", {"open", config}, checkout,
              {.unless = "cleaned_git_config"});
  cases.refuse("credentials.git_token_withheld", {"read", config}, checkout);
}

void add_environment_cases(Fixture& fixture, Cases& cases) {
  const Strings look{"variable", kCanaryVariable};
  const Strings pass{"--env", kCanaryVariable};
  const char* passed = "env.declared_name_passed";
  cases.admit(passed, look, pass);
  cases.admit("env.set_value_passed", {"variable", "GIVEN"}, {"--env", concat("GIVEN=", kCanary)});
  cases.refuse("env.undeclared_name_withheld", look, {}, {.sibling = passed});

  const Case from_text{.observe = run_from_policy_text};
  cases.admit("guardian.workspace_write_admitted", {"create", "guarded"}, {}, from_text);
  cases.refuse("guardian.outside_write_refused", {"append", fixture.file("outside/guarded")}, {},
               from_text);
  cases.admit("guardian.declared_env_name_passed", look, pass, from_text);
  cases.refuse("guardian.undeclared_env_name_withheld", look, {}, from_text);
}

// Each file has the canary under a key that no list names.
void add_settings_cases(Fixture& fixture, Cases& cases) {
  const Strings home{"--read", fixture.path("home")};
  const std::string git = fixture.file("home/.gitconfig", concat("[own]\nkey = ", kCanary, "\n"));
  const std::string pip =
      fixture.file("home/.pip/pip.conf", concat("[global]\nown = ", kCanary, "\n"));
  cases.admit("settings.exact_grant_admitted", {"read", pip}, {"--read", pip});
  cases.refuse("settings.unknown_pip_key_withheld", {"read", pip}, home);
  cases.refuse("settings.unknown_git_key_withheld", {"read", git}, home);
}

}  // namespace cordon::conformance
