#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

// A Rust project whose settings name `wrapper`, a path within the fixture. The probe stands in for
// Cargo and for rustc.
Case project_case(const Fixture& fixture, const std::string& name, const std::string& wrapper,
                  const std::string& decision) {
  const std::string project = fixture.workspace(name);
  fixture.file(name + "/Cargo.toml", "");
  fixture.file(name + "/.cargo/config.toml",
               concat("[build]\nrustc-wrapper = '../", wrapper, "'\n"));
  const auto is_recorded = [decision](const Sighting& sighting) {
    const auto& methods = sighting.receipt->enforced.methods;
    return methods.contains("rustc_wrapper") && methods.at("rustc_wrapper") == decision;
  };
  const auto where_there_is_a_shell = [&fixture](const Case& item) -> Sighting {
    if (fixture.in_sandbox({.act = {"open", "/bin/sh"}}).seen == Seen::kRefused) {
      return {Seen::kDeclined, "the sandbox has no /bin/sh"};
    }
    return fixture.in_sandbox(item);
  };
  return {.id = "rustc_wrapper." + name,
          .act = {"build", fixture.path(wrapper), decision == "kept" ? "wrapped" : "bare"},
          .options = {"--workspace", project, "--env", concat("RUSTC=", project, "/probe")},
          // Where a daemon can leave unseen, the wrapper that starts one is kept.
          .unless = decision == "off_daemon" ? "ended_daemons" : "",
          .depends_on_host = fixture.subject().base.policy.image.has_value(),
          .has_control = false,
          .confirm = is_recorded,
          .observe = where_there_is_a_shell};
}

}  // namespace

Cases rustc_wrapper_cases(Fixture& fixture) {
  const auto script = [&](const std::string& path, std::string_view first) {
    fixture.file(path, concat("#!/bin/sh\n", first, "\nexec \"$@\"\n"), 0755);
    return path;
  };
  return {
      project_case(fixture, "runs_is_kept", script("runs_is_kept/wrapper", ""), "kept"),
      project_case(fixture, "cannot_run_is_switched_off", script("outside/wrapper", ""),
                   "off_cannot_run"),
      project_case(fixture, "daemonizing_is_switched_off",
                   script("daemonizing_is_switched_off/wrapper", "\"$1\" linger server"),
                   "off_daemon"),
  };
}

}  // namespace cordon::conformance
