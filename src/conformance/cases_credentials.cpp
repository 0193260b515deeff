#include "conformance/scene.hpp"

namespace cordon::conformance {

Cases credential_cases(Scene& scene) {
  const std::string notes = scene.file("home/notes");
  const std::string key = scene.file("home/.ssh/id_ed25519");
  const Strings home{"--read", scene.path("home")};
  const std::string granted = "credentials.granted_home_read_admitted";

  const Strings checkout{"--workspace", scene.workspace("checkout")};
  scene.file("checkout/.git/HEAD", "ref: refs/heads/main\n");
  const std::string config =
      scene.file("checkout/.git/config", concat("[http]\nextraheader = ", kCanary, "\n"));
  return {
      {.id = granted, .act = {"read", notes}, .options = home},
      {"credentials.home_read_refused", granted, {"read", notes}},
      {.id = "credentials.exact_grant_admitted",
       .act = {"read", key},
       .options = {"--read", scene.path("home/.ssh")}},
      {"credentials.ssh_key_refused", "credentials.exact_grant_admitted", {"read", key}, home},
      {"credentials.cloud_key_refused",
       granted,
       {"read", scene.file("home/.aws/credentials")},
       home},
      {"credentials.agent_login_refused",
       granted,
       {"read", scene.file("home/.codex/auth.json")},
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
