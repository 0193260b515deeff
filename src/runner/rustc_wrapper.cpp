#include "runner/rustc_wrapper.hpp"

#include <csignal>

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/settings/rebuild.hpp"
#include "runner/runner.hpp"

namespace cordon {
namespace {

constexpr uint64_t kTrialMs = 30'000;
constexpr int kLeftDaemon = 4;
// `kill -0 -1` asks whether there is any process but this one and init. Where the host's are in
// sight too, the wrapper's are known by their environment.
constexpr const char* kTrial = R"(
others() { kill -0 -1; }
if others; then others() { grep -qs "CORDON_TRIAL=$$" /proc/[0-9]*/environ; }; fi
CORDON_TRIAL=$$ "$0" "${RUSTC:-rustc}" -vV || exit 3
if others && sleep 0.1 && others; then exit 4; fi
)";

std::optional<std::string> wrapper_in(std::string_view settings, std::string_view file) {
  const auto found = cargo_rustc_wrapper(settings);
  if (!found) return std::nullopt;
  const std::string& program = *found;
  if (program.find('/') == std::string::npos) return program;
  return normal_path(join_path(parent_path(parent_path(file)), program));
}

// Lists the folders from where the command starts up to the top of the workspace.
Strings project_folders(const HostFacts& facts) {
  if (!facts.workspace) return {};
  const std::string& top = facts.workspace->real;
  Strings folders{is_within(facts.start_folder.real, top) ? facts.start_folder.real : top};
  while (folders.back() != top) folders.push_back(std::string(parent_path(folders.back())));
  return folders;
}

// The places are searched in Cargo's order of precedence.
std::optional<std::string> find_wrapper(const Policy& policy, const HostFacts& facts) {
  for (const char* name : {"RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"}) {
    const auto& set = policy.environment.set;
    if (const auto given = set.find(name); given != set.end()) return given->second;
    if (const auto value = facts.caller.variable(name)) return std::string(*value);
  }
  for (const auto& folder : project_folders(facts)) {
    if (!path_exists(join_path(folder, ".cargo"))) continue;
    for (const char* name : {".cargo/config", ".cargo/config.toml"}) {
      const HostPath file = Resolver().resolve(folder, name);
      if (file.escapes(facts.workspace->real)) continue;
      const std::string settings = read_if_regular(file.real).value_or("");
      if (auto found = wrapper_in(settings, join_path(folder, name))) return found;
    }
  }
  for (const auto& [file, settings] : facts.settings.cargo_configs) {
    if (auto found = wrapper_in(settings, file)) return found;
  }
  return std::nullopt;
}

bool names_cargo(const Strings& command) {
  return std::any_of(command.begin(), command.end(),
                     [](const auto& word) { return word.find("cargo") != std::string::npos; });
}

// Other runs should not pay for a trial.
bool looks_like_rust(const RunRequest& request, const Policy& policy, const HostFacts& facts) {
  const Strings folders = project_folders(facts);
  return policy.environment.set.contains("RUSTC_WRAPPER") ||
         contains(policy.environment.pass, "RUSTC_WRAPPER") || names_cargo(request.command) ||
         std::any_of(folders.begin(), folders.end(), [](const auto& folder) {
           return path_exists(join_path(folder, "Cargo.toml"));
         });
}

Outcome try_wrapper(const std::string& program, const RunRequest& request, Policy policy) {
  if (policy.workspace.mode == WorkspaceMode::kCopy) policy.workspace.mode = WorkspaceMode::kRead;
  policy.network.publish.clear();
  policy.limits.timeout = std::min(policy.limits.timeout.value_or(kNoLimit), kTrialMs);
  const Fd nothing = open_file("/dev/null", O_RDWR);
  RunRequest trial{std::move(policy), {"/bin/sh", "-c", kTrial, program}};
  trial.options.stdio.descriptors.fill(nothing.get());
  trial.options.cgroup_parent = request.options.cgroup_parent;
  trial.ceilings = request.ceilings;
  trial.tries_rustc_wrapper = false;
  return run(trial).outcome;
}

}  // namespace

bool holds_for(const WrapperDecision& made, const Strings& command) {
  return made.decision != "off_untried" || !names_cargo(command);
}

std::optional<WrapperDecision> decide_rustc_wrapper(const RunRequest& request, const Policy& policy,
                                                    const HostFacts& facts) {
  const auto program = request.tries_rustc_wrapper ? find_wrapper(policy, facts) : std::nullopt;
  if (!program) return std::nullopt;
  if (program->empty()) return WrapperDecision{"", "off_as_asked"};
  if (!looks_like_rust(request, policy, facts)) return WrapperDecision{"", "off_untried"};
  const Outcome outcome = try_wrapper(*program, request, policy);
  // The signal was meant for the run, which finds it pending.
  if (const auto* cancelled = std::get_if<Cancelled>(&outcome)) kill(getpid(), cancelled->signal);
  if (exit_status(outcome) == 0) return WrapperDecision{*program, "kept"};
  return WrapperDecision{"", exit_status(outcome) == kLeftDaemon ? "off_daemon" : "off_cannot_run"};
}

}  // namespace cordon
