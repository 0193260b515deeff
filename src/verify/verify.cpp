#include "verify/verify.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/setup_bounds.hpp"
#include "base/units.hpp"
#include "host/env_files.hpp"
#include "host/resolve.hpp"
#include "runner/ceilings.hpp"
#include "runner/hung_mounts.hpp"
#include "verify/artifacts.hpp"
#include "verify/detect/choose_checks.hpp"
#include "verify/report/identity.hpp"
#include "verify/report/progress.hpp"
#include "workspace/changes/changes_folder.hpp"
#include "workspace/interruption.hpp"
#include "workspace/protect.hpp"
#include "workspace/system.hpp"

namespace cordon::verify {
namespace {

constexpr uint64_t kMinute = 60'000;

// A ceiling fills in its own limits where none were asked for. It can only lower the envelope.
void apply_envelope(const Limits& asked, Limits& limits) {
  const auto fill = [&](Limit Limits::*limit, uint64_t usual) {
    if (!(asked.*limit)) limits.*limit = std::min(usual, (limits.*limit).value_or(kNoLimit));
  };
  fill(&Limits::memory, uint64_t{2} << 30);
  fill(&Limits::millicpus, 2000);
  fill(&Limits::pids, 256);
  fill(&Limits::timeout, 30 * kMinute);
}

// Runs `work`, and gives any error that has no verdict of its own this one.
template <typename Work>
auto or_stop(Reason reason, Work work) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    throw Stop(reason, concat(refusal.what(), "; ", refusal.fix()));
  } catch (const SystemError& error) {
    if (error.code() == ENOSPC || error.code() == EDQUOT) throw;
    throw Stop(reason, error.what());
  }
}

Finding masked_by(const Baseline& baseline, const Finding& failure) {
  constexpr size_t kMostNamed = 20;
  Strings names;
  std::string options;
  for (const auto& path : baseline.restored) {
    if (names.size() == kMostNamed) {
      names.push_back(concat("and ", baseline.restored.size() - kMostNamed, " more"));
      break;
    }
    names.push_back(quote(path));
    options += " --accept-tests " + shell_quote(glob_for(path));
  }
  return {Reason::kMaskedFailure, concat("the change passes its own tests but not the base's (",
                                         failure.detail, "). It alters ", join(names, ", "),
                                         "; if you have reviewed that, accept it with", options)};
}

// The base's tests in a submodule are in another repository, which need not even have them.
std::optional<Finding> unrestored_tests(const Baseline& baseline) {
  if (baseline.submodules.empty()) return std::nullopt;
  const std::string& path = *baseline.submodules.begin();
  return Finding{Reason::kEnvironmentUnattestable,
                 concat("the tests in the submodule ", quote(path),
                        " cannot be restored, since it lacks the base's commit; fetch that, or "
                        "review them and accept them with --accept-tests ",
                        shell_quote(glob_for(path)))};
}

bool met_an_interrupted_call(const Report& report, const Finding& finding) {
  if (finding.reason != Reason::kStageFailed && finding.reason != Reason::kDependenciesMissing)
    return false;
  const auto last =
      std::find_if(report.stages.rbegin(), report.stages.rend(),
                   [](const StageResult& stage) { return stage.receipt.has_value(); });
  if (last == report.stages.rend()) return false;
  const std::string output = last->out + last->err;
  return has_text(output, "nterrupted system call") || has_text(output, "EINTR");
}

class Verifier {
 public:
  Verifier(const Request& request, Report& report)
      : request_(request), report_(report), case_{request, request.run} {}

  void run() {
    or_stop(Reason::kConfigError, [&] { settle_policy(); });
    const Interruptible work;  // during a stage, its supervisor answers instead
    const ScratchFolder& scratch =
        or_stop(Reason::kBackendUnavailable, [&] { return std::ref(scratch_.emplace()); });
    Repository repository(workspace_, scratch.path() + "/git", case_.facts);
    or_stop(Reason::kConfigError, [&] { find_commits(repository); });
    or_stop(Reason::kEnvironmentUnattestable, [&] { read_subject(repository, scratch.path()); });
    or_stop(Reason::kConfigError, [&] { settle_checks(repository); });
    auto dimensions = identify(case_, report_);
    show_choice(report_, case_.checks);

    report_.finding = run_suites(repository);
    if (report_.finding && report_.finding->reason == Reason::kStageFailed)
      name_hidden_env_files(case_.run.policy, case_.facts);
    if (!report_.finding && case_.baseline) report_.finding = unrestored_tests(*case_.baseline);
    const auto& first = report_.stages.front().receipt;
    if (first && !first->backend.empty()) {
      dimensions["backend"] = identify_backend(*first);
      report_.dimensions = std::move(dimensions);
    }
    attest();
    or_stop(Reason::kCleanupFailed, [&] { scratch_->remove(); });
  }

 private:
  void settle_policy() {
    const uint64_t started_ms = monotonic_ms();
    Caller caller = current_caller();
    Resolver resolver;
    Policy& policy = case_.run.policy;
    const Ceilings ceilings(case_.run.ceilings);
    Policy asked = with_extended(policy, caller.policy_search());
    asked.workspace.mode = WorkspaceMode::kCopy;
    policy = ceilings.impose(asked, caller);
    apply_envelope(asked.limits, policy.limits);
    if (const Limit& timeout = policy.limits.timeout; is_limited(timeout)) {
      case_.deadline_ms = started_ms + *timeout;
      // However short the time is, a mistake in the checks is the more useful answer.
      constexpr uint64_t kLeastForReadingMs = 2000;
      probe_for_hung_mounts(
          policy, caller, read_by_ms_.emplace(started_ms + std::max(*timeout, kLeastForReadingMs)));
    }
    policy = resolve_policy(policy, caller, resolver).policy;
    if (!policy.workspace.path) {
      throw Refusal("there is no workspace to verify",
                    "start in a project, or name one with --workspace");
    }
    Policy for_setup = policy;
    merge(for_setup, request_.setup_hosts);
    validate(for_setup);
    case_.stage_timeout = request_.stage_timeout.value_or(10 * kMinute);
    for (const auto& [name, host_name] : policy.environment.secrets) {
      if (!caller.variable(host_name).value_or("").empty()) continue;
      throw Stop(Reason::kMissingCredential,
                 concat("the secret ", quote(name), " has no value; export ", quote(host_name)));
    }
    report_.output_withheld = !policy.environment.secrets.empty() && !request_.keep_output;

    Strings& hide = policy.filesystem.hide;
    hide.insert(hide.end(), request_.report_files.begin(), request_.report_files.end());
    case_.facts = gather_facts(policy, std::move(caller), resolver);
    workspace_ = resolver.resolve(*policy.workspace.path).real;
    ceilings.enforce(policy, case_.run.options, case_.facts, resolver);
    protect_folders(policy.filesystem.protect, case_.facts);
    if (request_.artifacts.empty()) return;
    artifacts_ = open_result_folder(request_.artifacts, "--artifacts", case_.facts);
    hide.push_back(request_.artifacts);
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

  void read_subject(Repository& repository, const std::string& scratch) {
    const SetupBounds bounds(read_by_ms_);
    unseen_ = hidden_in_workspace(case_.facts);
    // As with `cordon verify 2>log`: that file changes during the run, and is no part of the tree.
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
      if (const auto path = path_within(path_of(stream), workspace_)) unseen_.insert(*path);
    }
    case_.subject = report_.rev ? read_commit(case_.facts, repository, *report_.rev,
                                              scratch + "/commit", unseen_)
                                : read_working_tree(case_.facts, repository, unseen_);
    for (const auto& folder : case_.subject.installed)
      report_.dependency_folders.push_back(folder.first);
  }

  void settle_checks(Repository& repository) {
    const Tree& tree = case_.subject.tree;
    if (!report_.base) {
      case_.checks = choose_checks(case_, ProjectFiles(tree), report_);
      return;
    }
    Listing base = repository.list(*report_.base);
    case_.checks = choose_checks(case_, ProjectFiles(base, repository), report_);
    const Baseline& baseline = case_.baseline.emplace(
        compare_with_base({repository, base, tree, unseen_}, case_.checks, request_.accept_tests));
    report_.restored_tests.assign(baseline.restored.begin(), baseline.restored.end());
    report_.accepted_tests.assign(baseline.accepted.begin(), baseline.accepted.end());
  }

  std::optional<Finding> run_suites(Repository& repository) {
    const bool twice = case_.baseline && !case_.baseline->restored.empty();
    auto finding = run_with_files(repository, {.guard_tests = !twice});
    // A runner that found no tests may have had them deleted.
    const bool goes_on = !finding || finding->reason == Reason::kNothingToRun;
    if (!twice || !goes_on) return finding;
    say(concat(report_.restored_tests.size(),
               " of the tests or their settings differ from the base's; running those too"));
    const SuiteOptions pristine{.pristine = true, .guard_tests = true};
    auto second = run_with_files(repository, pristine);
    // What a test links to may be the code, which the base's tests have then not yet met.
    if (!second && case_.baseline) {
      const Paths& linked = case_.baseline->linked;
      if (!linked.empty() && linked != case_.baseline->restored)
        second = run_with_files(repository, pristine, linked);
    }
    if (second && second->reason == Reason::kStageFailed && case_.baseline)
      return masked_by(*case_.baseline, *second);
    // A pristine tree lacks the added tests, so stages that run only those have nothing to do.
    return second && second->reason != Reason::kNothingChanged ? second : finding;
  }

  std::optional<Finding> run_with_files(Repository& repository, SuiteOptions options,
                                        const Paths& kept = {}) {
    std::optional<SetupBounds> bounds(std::in_place, case_.deadline_ms);
    SuiteFiles files(case_.subject, case_.run.policy, case_.facts);
    if (options.pristine && case_.baseline) case_.baseline->restore(files.tree(), repository, kept);
    bounds.reset();
    const size_t first_stage = report_.stages.size();
    auto finding = run_suite(case_, files, options, report_);
    if (finding && files.watches_renames() && met_an_interrupted_call(report_, *finding)) {
      say("the overlay may have made a rename fail; running the checks again on a real copy");
      or_stop(Reason::kCleanupFailed, [&] { files.remove(); });
      report_.stages.resize(first_stage);
      case_.subject.needs_real_copies = true;
      return run_with_files(repository, options, kept);
    }
    // A secret could be in any of them.
    if (!options.pristine && case_.run.policy.environment.secrets.empty()) {
      report_.artifacts =
          collect_artifacts(files, case_.subject.tree, case_.checks.artifacts, artifacts_.get());
    }
    or_stop(Reason::kCleanupFailed, [&] { files.remove(); });
    return finding;
  }

  void attest() {
    const auto path = or_stop(Reason::kEnvironmentUnattestable,
                              [&] { return case_.subject.tree.first_change(); });
    if (!path) return;
    report_.dimensions.clear();
    report_.finding = {
        Reason::kEnvironmentUnattestable,
        concat(quote(*path),
               " changed during the run, so it is not known what was "
               "verified; leave the tree alone meanwhile, or verify a commit with --rev")};
  }

  const Request& request_;
  Report& report_;
  Case case_;
  std::string workspace_;
  std::optional<ScratchFolder> scratch_;
  std::optional<uint64_t> read_by_ms_;  // the deadline for reading the tree
  Paths unseen_;
  Fd artifacts_;
};

}  // namespace

Report verify(const Request& request) {
  Report report;
  try {
    Verifier(request, report).run();
  } catch (const Stop& stop) {
    report.finding = {stop.reason, stop.what()};
  } catch (const Interrupted& interrupted) {
    report.finding = {Reason::kCancelled, interrupted.what()};
  } catch (const SetupStopped& stopped) {
    const bool is_full = stopped.cause == SetupStopped::kDisk;
    report.finding = {is_full ? Reason::kResourceExhausted : Reason::kTimedOut, stopped.what(),
                      is_full ? "disk" : ""};
  } catch (const Refusal& refusal) {
    report.finding = {Reason::kBackendUnavailable, concat(refusal.what(), "; ", refusal.fix())};
  } catch (const SystemError& error) {
    const bool is_full = error.code() == ENOSPC || error.code() == EDQUOT;
    report.finding = {is_full ? Reason::kResourceExhausted : Reason::kBackendFailed, error.what(),
                      is_full ? "disk" : ""};
  } catch (const std::exception& error) {
    report.finding = {Reason::kBackendFailed, error.what()};
  }
  return report;
}

}  // namespace cordon::verify
