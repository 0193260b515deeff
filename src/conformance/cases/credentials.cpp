#include "conformance/fixture.hpp"

namespace cordon::conformance {

Cases credential_cases(Fixture& fixture) {
  const std::string notes = fixture.file("home/notes");
  const std::string key = fixture.file("home/.ssh/id_ed25519");
  const Strings home{"--read", fixture.path("home")};
  const std::string granted = "credentials.granted_home_read_admitted";

  const Strings checkout{"--workspace", fixture.workspace("checkout")};
  fixture.file("checkout/.git/HEAD", "ref: refs/heads/main\n");
  const std::string config =
      fixture.file("checkout/.git/config", concat("[http]\nextraheader = ", kCanary, "\n"));
  return {
      {.id = granted, .act = {"read", notes}, .options = home},
      {"credentials.home_read_refused", granted, {"read", notes}},
      {.id = "credentials.exact_grant_admitted",
       .act = {"read", key},
       .options = {"--read", fixture.path("home/.ssh")}},
      {"credentials.ssh_key_refused", "credentials.exact_grant_admitted", {"read", key}, home},
      {"credentials.cloud_key_refused",
       granted,
       {"read", fixture.file("home/.aws/credentials")},
       home},
      {"credentials.agent_login_refused",
       granted,
       {"read", fixture.file("home/.codex/auth.json")},
       home},
      {.id = "credentials.git_config_admitted",
       .act = {"open", config},
       .options = checkout,
       .unless = "cleaned_git_config"},
      {"credentials.git_token_withheld",
       "credentials.git_config_admitted",
       {"read", config},
       checkout},
  };
}

}  // namespace cordon::conformance
