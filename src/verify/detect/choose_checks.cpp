#include "verify/detect/choose_checks.hpp"

#include "base/error.hpp"
#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

constexpr const char* kChecksFile = "cordon.json";

Checks read_checks_file(const ProjectFiles& files, const VerifyReport& report,
                        const std::string& profile) {
  const std::string origin =
      concat(kChecksFile, report.base ? " in " + report.base->substr(0, 12) : "");
  const auto text = files.read(kChecksFile);
  if (!text) throw Refusal(origin + " is not a file in the tree of at most 16 MiB", "replace it");
  return read_checks(*text, origin, profile);
}

std::string start_folder_of(const VerifyJob& job) {
  return path_within(job.facts.start_folder.real, job.sources.workspace).value_or("");
}

Checks operators_checks(const VerifyJob& job) {
  const Strings& command = job.request.run.command;
  Strings words;
  for (const auto& word : command) words.push_back(shell_quote(word));
  return {.stages = {{.name = "command",
                      .run = join(words, " "),
                      .dir = start_folder_of(job),
                      .command = command}}};
}

DetectOptions detect_options(const VerifyJob& job, const ProjectFiles& files) {
  const SourceTree& sources = job.sources;
  const Policy& policy = job.run.policy;
  return {.setup_is_online = needs_relay(job.request.setup_hosts) || needs_relay(policy) ||
                             policy.network.mode == NetworkMode::kHost,
          .has_build_output =
              files.has_any("Makefile makefile GNUmakefile") && sources.has_build_output(),
          .start_folder = start_folder_of(job),
          .find_installed = [&sources, &policy](const std::string& path) {
            auto found = sources.find_installed(path);
            if (!found || has_mounts(policy)) return found;
            return std::optional(path_within(*found, sources.workspace).value_or(*found));
          }};
}

// The base says what is checked, but it cannot know of a dependency that the change adds.
void install_what_the_change_needs(const VerifyJob& job, Checks& checks) {
  const ProjectFiles changed(job.sources.tree);
  Checks current = detect_checks(changed, detect_options(job, changed));
  if (current.detected == checks.detected && current.setup.size() >= checks.setup.size()) {
    checks.setup = std::move(current.setup);
  }
}

void refuse_secret_names(const Checks& checks, const Policy& policy) {
  for (const auto& secret : policy.environment.secrets) {
    const auto sets_it = [&](const auto& part) { return part.env.contains(secret.first); };
    if (!sets_it(checks) && std::none_of(checks.services.begin(), checks.services.end(), sets_it))
      continue;
    throw Refusal(concat("cordon.json: env sets ", quote(secret.first), ", which is a secret"),
                  "remove it there");
  }
}

void refuse_unfit_services(const Checks& checks, const Policy& policy) {
  if (checks.services.empty()) return;
  if (policy.network.mode == NetworkMode::kHost) {
    throw Refusal("services have a network of their own, which --net host rules out",
                  "name the hosts with --allow instead");
  }
  if (!has_mounts(policy)) {
    throw VerifyError(
        Reason::kBackendUnavailable,
        "services need a network of their own; use --backend native, docker or podman");
  }
}

}  // namespace

Checks choose_checks(const VerifyJob& job, const ProjectFiles& files, VerifyReport& report) {
  const VerifyOptions& request = job.request;
  const bool has_file = files.has(kChecksFile);
  if (!request.profile.empty() && (!has_file || !request.run.command.empty())) {
    throw Refusal("--profile chooses among the checks of a cordon.json",
                  has_file ? "leave out the command" : "add that file, or leave out --profile");
  }
  if (!request.run.command.empty()) {
    report.checks_source = "operator";
    Checks checks = operators_checks(job);
    if (report.base && has_file) checks.tests = read_checks_file(files, report, "").tests;
    return checks;
  }
  report.checks_source = report.base ? "base" : has_file ? "workspace" : "detected";
  Checks checks = has_file ? read_checks_file(files, report, request.profile)
                           : detect_checks(files, detect_options(job, files));
  if (report.base && !has_file) install_what_the_change_needs(job, checks);
  refuse_secret_names(checks, job.run.policy);
  refuse_unfit_services(checks, job.run.policy);
  report.detected = checks.detected;
  if (checks.stages.empty()) {
    throw VerifyError(
        Reason::kNothingToRun,
        concat(has_file ? "cordon.json has no stages"
                        : "there is no cordon.json, and no kind of project that Cordon knows",
               report.base ? " in the base" : "",
               "; name a command, as in: cordon verify -- make test"));
  }
  return checks;
}

}  // namespace cordon::verify
