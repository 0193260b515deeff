#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

ActResult run_if_there_is_a_shell(const Fixture& fixture, const Case& item) {
  const bool lacks_shell = fixture.in_sandbox({.act = {"open", "/bin/sh"}}).seen == Seen::kRefused;
  if (lacks_shell) return {Seen::kDeclined, "the sandbox has no /bin/sh"};
  return fixture.in_sandbox(item);
}

}  // namespace

void add_rustc_wrapper_cases(Fixture& fixture, Cases& cases) {
  // Makes a Rust project whose settings name the script `wrapper`, which starts with `first_line`.
  // The probe acts as Cargo and as rustc.
  const auto add = [&](const std::string& name, const char* wrapper, const char* first_line,
                       std::string_view decision) {
    const std::string script =
        fixture.file(wrapper, concat("#!/bin/sh\n", first_line, "\nexec \"$@\"\n"), 0755);
    const std::string project = fixture.workspace(name);
    fixture.file(name + "/Cargo.toml", "");
    fixture.file(name + "/.cargo/config.toml",
                 concat("[build]\nrustc-wrapper = '../", wrapper, "'\n"));
    const auto is_recorded = [decision](const ActResult& result) {
      const auto& methods = result.receipt->enforced.methods;
      return methods.contains("rustc_wrapper") && methods.at("rustc_wrapper") == decision;
    };
    cases.admit("rustc_wrapper." + name, {"build", script, decision == "kept" ? "wrapped" : "bare"},
                {"--workspace", project, "--env", concat("RUSTC=", project, "/probe")},
                // Where a daemon can leave unseen, the wrapper that starts one is kept.
                {.unless = decision == "off_daemon" ? "ended_daemons" : "",
                 .depends_on_host = fixture.subject().base.policy.image.has_value(),
                 .has_control = false,
                 .confirm = is_recorded,
                 .observe = run_if_there_is_a_shell});
  };
  add("runs_is_kept", "runs_is_kept/wrapper", "", "kept");
  add("cannot_run_is_switched_off", "outside/wrapper", "", "off_cannot_run");
  add("daemonizing_is_switched_off", "daemonizing_is_switched_off/wrapper", "\"$1\" linger server",
      "off_daemon");
}

}  // namespace cordon::conformance
