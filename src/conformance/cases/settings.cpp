#include "conformance/fixture.hpp"

namespace cordon::conformance {

// Each file has the canary under a key that no list names.
Cases settings_cases(Fixture& fixture) {
  const Strings home{"--read", fixture.path("home")};
  const std::string git = fixture.file("home/.gitconfig", concat("[own]\nkey = ", kCanary, "\n"));
  const std::string pip =
      fixture.file("home/.pip/pip.conf", concat("[global]\nown = ", kCanary, "\n"));
  const std::string granted = "settings.exact_grant_admitted";
  return {
      {.id = granted, .act = {"read", pip}, .options = {"--read", pip}},
      {"settings.unknown_pip_key_withheld", granted, {"read", pip}, home},
      {"settings.unknown_git_key_withheld", granted, {"read", git}, home},
  };
}

}  // namespace cordon::conformance
