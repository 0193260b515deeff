#include "verify/choose_checks.hpp"

#include "base/error.hpp"
#include "verify/detect.hpp"

namespace cordon::verify {
namespace {

constexpr const char* kChecksFile = "cordon.json";

Checks read_checks_file(const ProjectFiles& files, const Report& report,
                        const std::string& profile) {
  const std::string origin =
      concat(kChecksFile, report.base ? " in " + report.base->substr(0, 12) : "");
  const auto text = files.read(kChecksFile);
  if (!text) throw Refusal(origin + " is not a file in the tree of at most 16 MiB", "replace it");
  return read_checks(*text, origin, profile);
}

Checks operators_checks(const Strings& command) {
  Strings words;
  for (const auto& word : command) words.push_back(shell_quote(word));
  return {.stages = {{.name = "command", .run = join(words, " "), .command = command}}};
}

Surroundings surroundings_of(const Case& given, const ProjectFiles& files) {
  const Subject& subject = given.subject;
  const Policy& policy = given.run.policy;
  return {
      .setup_is_online = !given.request.setup_allow.empty() || needs_relay(policy) ||
                         policy.network.mode == NetworkMode::kHost,
      .has_build_output =
          files.has_any("Makefile makefile GNUmakefile") && subject.has_build_output(),
      .start_folder = path_within(given.facts.start_folder.real, subject.workspace).value_or(""),
      .find_installed = [&subject](const std::string& path) {
        return subject.find_installed(path);
      }};
}

void refuse_secret_names(const Checks& checks, const Policy& policy) {
  for (const auto& secret : policy.environment.secrets) {
    if (!checks.env.contains(secret.first)) continue;
    throw Refusal(concat("cordon.json: env sets ", quote(secret.first), ", which is a secret"),
                  "remove it there");
  }
}

}  // namespace

Checks choose_checks(const Case& given, const ProjectFiles& files, Report& report) {
  const Request& request = given.request;
  const bool has_file = files.has(kChecksFile);
  if (!request.profile.empty() && (!has_file || !request.run.command.empty())) {
    throw Refusal("--profile chooses among the checks of a cordon.json",
                  has_file ? "leave out the command" : "add that file, or leave out --profile");
  }
  if (!request.run.command.empty()) {
    report.checks_source = "operator";
    Checks checks = operators_checks(request.run.command);
    if (report.base && has_file) checks.tests = read_checks_file(files, report, "").tests;
    return checks;
  }
  report.checks_source = report.base ? "base" : has_file ? "workspace" : "detected";
  Checks checks = has_file ? read_checks_file(files, report, request.profile)
                           : detect_checks(files, surroundings_of(given, files));
  refuse_secret_names(checks, given.run.policy);
  report.detected = checks.detected;
  if (checks.stages.empty()) {
    throw Stop(
        Reason::kNothingToRun,
        concat(has_file ? "cordon.json has no stages"
                        : "there is no cordon.json, and no kind of project that Cordon knows",
               report.base ? " in the base" : "",
               "; name a command, as in: cordon verify -- make test"));
  }
  return checks;
}

}  // namespace cordon::verify
