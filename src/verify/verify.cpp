#include "verify/verify.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/setup_bounds.hpp"
#include "base/units.hpp"
#include "policy/request_rules.hpp"
#include "runner/altered_files.hpp"
#include "runner/prepare.hpp"
#include "verify/detect/detect.hpp"
#include "verify/report/identity.hpp"
#include "verify/report/progress.hpp"
#include "verify/source_changes.hpp"
#include "verify/suite_runs.hpp"
#include "verify/with_reason.hpp"
#include "workspace/changes/changes_folder.hpp"
#include "workspace/interruption.hpp"
#include "workspace/protect.hpp"
#include "workspace/system.hpp"

namespace cordon::verify {
namespace {

constexpr uint64_t kMinute = 60'000;

// A ceiling fills in its own limits where none were asked for. It can only lower the defaults.
void add_default_limits(Limits& asked, const Limits& under_ceilings) {
  const auto fill = [&](Limit Limits::*limit, uint64_t usual) {
    if (!(asked.*limit)) asked.*limit = std::min(usual, (under_ceilings.*limit).value_or(kNoLimit));
  };
  fill(&Limits::memory, uint64_t{2} << 30);
  fill(&Limits::millicpus, 2000);
  fill(&Limits::pids, 256);
  fill(&Limits::timeout, 30 * kMinute);
}

// The base's tests in a submodule are in another repository, which need not even have them.
std::optional<Problem> unrestored_tests(const Baseline& baseline) {
  if (baseline.submodules.empty()) return std::nullopt;
  const std::string& path = *baseline.submodules.begin();
  return Problem{Reason::kEnvironmentUnattestable,
                 concat("the tests in the submodule ", quote(path),
                        " cannot be restored, since it lacks the base's commit; fetch that, or "
                        "review them and accept them with --accept-tests ",
                        shell_quote(glob_for(path)))};
}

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
  if (current.detected != checks.detected) return;
  if (current.setup.size() >= checks.setup.size()) checks.setup = std::move(current.setup);
  checks.can_fetch |= current.can_fetch;
  // These only tell a missing dependency from a failure, so they cannot make a pass.
  for (Stage& stage : checks.stages) {
    const auto same = std::ranges::find(current.stages, stage.name, &Stage::name);
    if (same == current.stages.end()) continue;
    Strings& missing = stage.patterns.missing;
    std::set<std::string> both(missing.begin(), missing.end());
    both.insert(same->patterns.missing.begin(), same->patterns.missing.end());
    missing.assign(both.begin(), both.end());
  }
}

// What a sparse partial clone has never checked out plays no part in detection.
CommitFiles without_unfetched_folders(CommitFiles files, Repository& repository) {
  if (std::ranges::none_of(files, [](auto& file) { return file.second.is_missing; })) return files;
  const CommitFiles absent = repository.sparse_files();
  std::erase_if(files, [&](const auto& file) {
    return file.second.is_missing && !folder_of(file.first).empty() && absent.contains(file.first);
  });
  return files;
}

void refuse_secret_names(const Checks& checks, const Policy& policy) {
  for (const auto& secret : policy.environment.secrets) {
    const auto sets_it = [&](const auto& part) { return part.env.contains(secret.first); };
    if (!sets_it(checks) && std::ranges::none_of(checks.services, sets_it)) continue;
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

// The operator's command, else the cordon.json of `files`, else what is detected in them. `files`
// are the base's, if there is one. It notes the choice in the report.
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

void remove_stages(Checks& checks, const Strings& names) {
  const auto is_named = [&](const Stage& stage) { return contains(names, stage.name); };
  std::erase_if(checks.setup, is_named);
  std::erase_if(checks.stages, is_named);
}

// Takes the stages that --skip names out of `checks`, and returns them.
std::vector<Stage> skip_stages(Checks& checks, const Strings& names) {
  std::vector<Stage> skipped;
  Strings known;
  for (const auto* stages : {&checks.setup, &checks.stages}) {
    for (const Stage& stage : *stages) {
      known.push_back(stage.name);
      if (contains(names, stage.name)) skipped.push_back(stage);
    }
  }
  for (const auto& name : names) {
    if (contains(known, name)) continue;
    throw Refusal(concat("--skip: there is no stage ", quote(name)),
                  "the stages are " + quote(join(known, ", ")));
  }
  remove_stages(checks, names);
  const auto decides = [&](const Stage& stage) {
    return !stage.advisory && (checks.detected.empty() || stage.patterns.runs_tests);
  };
  if (!names.empty() && std::ranges::none_of(checks.stages, decides)) {
    throw VerifyError(Reason::kNothingToRun,
                      "--skip leaves no stage that could decide the verdict");
  }
  return skipped;
}

class Verifier {
 public:
  Verifier(const VerifyOptions& request, VerifyReport& report)
      : request_(request), report_(report), job_{request, request.run} {}

  void run() {
    with_reason(Reason::kConfigError, [&] { settle_policy(); });
    const Interruptible work;  // during a stage, its supervisor answers instead
    const ScratchFolder& scratch =
        with_reason(Reason::kBackendUnavailable, [&] { return std::ref(scratch_.emplace()); });
    Repository repository(workspace_, scratch.path() + "/git", job_.facts);
    with_reason(Reason::kConfigError, [&] { find_commits(repository); });
    with_reason(Reason::kEnvironmentUnattestable,
                [&] { read_sources(repository, scratch.path()); });
    with_reason(Reason::kConfigError, [&] { settle_checks(repository); });
    auto dimensions = identify(job_, report_);
    show_choice(report_, job_.checks);

    report_.problem = run_suites(
        job_, {repository, base_checks_, scratch.path(), excluded_, artifacts_.get()}, report_);
    const auto failed = std::ranges::find(report_.stages, Status::kFail, &StageResult::status);
    if (report_.problem && failed != report_.stages.end())
      name_wanted_env_files(job_.run.policy, job_.facts, {failed->run, failed->err});
    if (!report_.problem && job_.baseline) report_.problem = unrestored_tests(*job_.baseline);
    const auto first = std::ranges::find(report_.stages, false, &StageResult::cached);
    if (first != report_.stages.end() && first->receipt && !first->receipt->backend.empty()) {
      dimensions["backend"] = identify_backend(*first->receipt);
      report_.dimensions = std::move(dimensions);
    }
    for (const Stage& stage : skipped_)
      report_.stages.push_back({.name = stage.name, .run = stage.run, .status = Status::kSkipped});
    check_source_unchanged(repository);
    with_reason(Reason::kCleanupFailed, [&] { scratch_->remove(); });
  }

 private:
  void settle_policy() {
    const Caller caller = current_caller();
    Policy& asked = job_.run.policy = with_extended(job_.run.policy, caller.policy_search());
    asked.workspace.mode = WorkspaceMode::kCopy;
    add_default_limits(asked.limits, Ceilings(job_.run.ceilings).impose(asked, caller).limits);
    // However short the time is, a mistake in the checks is the more useful answer.
    Preparation preparation(job_.run, Preparation::kRun, /*least_time_ms=*/2000);
    Policy& policy = preparation.so_far().policy;
    if (!policy.workspace.path) {
      throw Refusal("there is no workspace to verify",
                    "start in a project, or name one with --workspace");
    }
    Policy for_setup = policy;
    merge(for_setup, request_.setup_hosts);
    validate(for_setup);
    validate_host_secrets(for_setup);
    require_allowed_hosts(for_setup.network);
    job_.stage_timeout = request_.stage_timeout.value_or(10 * kMinute);
    auto secrets = policy.environment.secrets;
    for (const HostSecret& secret : for_setup.network.secrets) secrets[secret.name] = secret.from;
    for (const auto& [name, host_name] : secrets) {
      if (!caller.variable(host_name).value_or("").empty()) continue;
      throw VerifyError(
          Reason::kMissingCredential,
          concat("the secret ", quote(name), " has no value; export ", quote(host_name)));
    }
    report_.output_withheld = !policy.environment.secrets.empty() && !request_.keep_output;

    Strings& hide = policy.filesystem.hide;
    hide.insert(hide.end(), request_.report_files.begin(), request_.report_files.end());
    Prepared prepared = std::move(preparation).finish();
    if (prepared.began_ms) job_.deadline_ms = *prepared.began_ms + *prepared.policy.limits.timeout;
    read_by_ms_ = prepared.deadline_ms;
    job_.run.policy = std::move(prepared.policy);
    job_.facts = std::move(prepared.facts);
    workspace_ = job_.facts.workspace->real;
    protect_folders(job_.run.policy.filesystem.protect, job_.facts);
    if (request_.artifacts.empty()) return;
    artifacts_ = open_result_folder(request_.artifacts, "--artifacts", job_.facts);
    job_.run.policy.filesystem.hide.push_back(request_.artifacts);
  }

  void find_commits(Repository& repository) {
    const auto find = [&](std::string_view option, const std::string& revision) {
      if (auto commit = repository.find_commit(revision)) return *commit;
      throw Refusal(
          concat(option, ": ", quote(revision), " is not a commit of this repository"),
          repository.exists() ? "fetch it, or correct the name" : "the workspace has to be in one");
    };
    if (request_.rev) report_.rev = find("--rev", *request_.rev);
    if (request_.base) report_.base = find("--base", *request_.base);
    if (!request_.base && !request_.accept_tests.empty()) {
      throw Refusal("--accept-tests has no meaning without --base", "add --base REV");
    }
    report_.head = repository.head();
  }

  void read_sources(Repository& repository, const std::string& scratch) {
    const SetupBounds bounds(read_by_ms_);
    excluded_ = hidden_in_workspace(job_.facts);
    // The log of `cordon verify 2>log` changes during the run, and is no part of the tree.
    for (const auto& log : files_fed_by_output(/*in_any_group=*/false))
      add_if_within(excluded_, log, workspace_);
    job_.sources =
        read_source_tree(job_.facts, repository, report_.rev, scratch + "/commit", excluded_);
    for (const auto& folder : job_.sources.installed)
      report_.dependency_folders.push_back(folder.first);
  }

  void settle_checks(Repository& repository) {
    const Tree& tree = job_.sources.tree;
    if (!report_.base) {
      job_.checks = choose_checks(job_, ProjectFiles(tree), report_);
      skipped_ = skip_stages(job_.checks, request_.skip);
      return;
    }
    CommitFiles base = repository.list(*report_.base);
    job_.base_commit = *report_.base;
    const CommitFiles readable = report_.rev ? base : without_unfetched_folders(base, repository);
    job_.checks = base_checks_ = choose_checks(job_, ProjectFiles(readable, repository), report_);
    if (!job_.checks.detected.empty()) install_what_the_change_needs(job_, job_.checks);
    skipped_ = skip_stages(job_.checks, request_.skip);
    const Baseline& baseline = job_.baseline.emplace(
        compare_with_base({repository, base, tree, excluded_}, job_.checks, request_.accept_tests));
    // The base runs the same stages, but with the setup that it needs itself.
    base_checks_.stages = job_.checks.stages;
    remove_stages(base_checks_, request_.skip);
    std::erase_if(base_checks_.setup, [&](const Stage& stage) {
      return is_covered(stage.dir, baseline.not_checked_out);
    });
    // A run of the base has to lack what a sparse checkout lacks.
    excluded_.insert(baseline.not_checked_out.begin(), baseline.not_checked_out.end());
    report_.restored_tests.assign(baseline.restored.begin(), baseline.restored.end());
    report_.accepted_tests.assign(baseline.accepted.begin(), baseline.accepted.end());
  }

  void check_source_unchanged(Repository& repository) {
    const auto path = with_reason(Reason::kEnvironmentUnattestable,
                                  [&] { return first_source_change(job_.sources, repository); });
    if (job_.sources.history) job_.sources.history->stop();
    if (!path) return;
    report_.dimensions.clear();
    report_.problem = {
        Reason::kEnvironmentUnattestable,
        concat(quote(*path),
               " changed during the run, so it is not known what was "
               "verified; leave the tree alone meanwhile, or verify a commit with --rev")};
  }

  const VerifyOptions& request_;
  VerifyReport& report_;
  VerifyJob job_;
  std::string workspace_;
  std::optional<ScratchFolder> scratch_;
  std::optional<uint64_t> read_by_ms_;  // the deadline for reading the tree
  Paths excluded_;
  Checks base_checks_;
  std::vector<Stage> skipped_;
  Fd artifacts_;
};

}  // namespace

VerifyReport verify(const VerifyOptions& request) {
  VerifyReport report;
  try {
    Verifier(request, report).run();
  } catch (const VerifyError& stop) {
    report.problem = {stop.reason, stop.what()};
  } catch (const Interrupted& interrupted) {
    report.problem = {Reason::kCancelled, interrupted.what()};
  } catch (const SetupStopped& stopped) {
    const bool is_full = stopped.cause == SetupStopped::kDisk;
    report.problem = {is_full ? Reason::kResourceExhausted : Reason::kTimedOut, stopped.what(),
                      is_full ? "disk" : ""};
  } catch (const Refusal& refusal) {
    report.problem = {Reason::kBackendUnavailable, concat(refusal.what(), "; ", refusal.fix())};
  } catch (const SystemError& error) {
    const bool is_full = error.code() == ENOSPC || error.code() == EDQUOT;
    report.problem = {is_full ? Reason::kResourceExhausted : Reason::kBackendFailed, error.what(),
                      is_full ? "disk" : ""};
  } catch (const std::exception& error) {
    report.problem = {Reason::kBackendFailed, error.what()};
  }
  return report;
}

}  // namespace cordon::verify
