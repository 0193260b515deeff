#include "verify/suite_runs.hpp"

#include "base/file.hpp"
#include "base/setup_bounds.hpp"
#include "base/units.hpp"
#include "verify/cache/cached_suite.hpp"
#include "verify/cache/kept_results.hpp"
#include "verify/source_changes.hpp"
#include "verify/with_reason.hpp"

namespace cordon::verify {
namespace {

Problem masked_by(const Baseline& baseline, const Problem& failure) {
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

// Where such stages went on the network still belongs in the report.
void set_aside(const std::vector<StageResult>& stages, VerifyReport& report) {
  for (const StageResult& stage : stages) {
    if (stage.receipt) report.unlisted_receipts.push_back(*stage.receipt);
  }
}

class SuiteRuns {
 public:
  SuiteRuns(const VerifyJob& job, const SuiteRunsContext& context, const Cache* cache,
            VerifyReport& report)
      : job_(job), context_(context), cache_(cache), report_(report) {}

  std::optional<Problem> run() {
    if (!job_.baseline) return run_tree(job_, TreeRole::kAlone, {}, report_);
    const Baseline& baseline = *job_.baseline;
    if (is_base_itself(baseline)) {
      auto problem = run_tree(job_, TreeRole::kBase, {.guard_tests = true}, report_);
      compare(results_of(job_, report_, problem));
      return problem;
    }
    // The base goes first, so that the change can start from its setup and its build.
    const TestsByStage base = base_results();
    auto problem = run_change(baseline);
    const auto not_run = compare(base);
    if (problem && problem->reason != Reason::kNothingToRun) return problem;
    auto masked = unaccepted_tests(not_run, job_.request.accept_tests,
                                   [&] { return accepted_texts(baseline); });
    return masked ? masked : problem;
  }

 private:
  bool is_base_itself(const Baseline& baseline) const {
    if (!baseline.changed.empty() || !baseline.restored.empty()) return false;
    return std::ranges::all_of(context_.repository.list(job_.base_commit), [&](const auto& file) {
      return !file.second.is_submodule() &&
             (job_.sources.tree.find(file.first) || is_covered(file.first, context_.excluded));
    });
  }

  std::vector<LostTest> compare(const TestsByStage& base) {
    if (base.empty()) return {};
    ComparedTests compared = compare_tests(base, report_.stages);
    report_.comparison = std::move(compared.names);
    return std::move(compared.not_run);
  }

  Strings accepted_texts(const Baseline& baseline) const {
    const CommitFiles listing = context_.repository.list(job_.base_commit);
    const ProjectFiles base(listing, context_.repository);
    Strings texts;
    for (const auto& path : baseline.accepted) texts.push_back(base.read(path).value_or(""));
    return texts;
  }

  TestsByStage base_results() {
    if (auto kept = cache_ ? find_results(*cache_, job_, context_.base_checks) : std::nullopt) {
      report_.cache.base_results = true;
      return std::move(*kept);
    }
    const auto base = base_job();
    if (!base) return {};
    VerifyReport own{.head = report_.head, .output_withheld = report_.output_withheld};
    const auto problem = run_tree(*base, TreeRole::kBase, {.is_base = true}, own);
    set_aside(own.stages, report_);
    report_.cache.setup |= own.cache.setup;
    // A base that is broken is no verdict on a change, which may be the repair.
    const bool is_out_of_time = job_.deadline_ms && monotonic_ms() >= *job_.deadline_ms;
    if (problem && (is_out_of_time || ends_every_run(problem->reason)))
      throw VerifyError(problem->reason, "on the base, " + problem->detail);
    return results_of(*base, own, problem);
  }

  static bool ends_every_run(Reason reason) {
    return reason == Reason::kCancelled || reason == Reason::kBackendFailed ||
           reason == Reason::kCleanupFailed || reason == Reason::kEgressLogIncomplete;
  }

  std::optional<VerifyJob> base_job() const {
    const SetupBounds bounds(job_.deadline_ms);
    std::optional<VerifyJob> base = job_;
    base->checks = context_.base_checks;
    base->real_copy = cache_ && needs_real_copy(*cache_, *base);
    const std::string folder = context_.scratch + "/base";
    remove_tree(folder);
    try {
      base->sources = read_source_tree(job_.facts, context_.repository, job_.base_commit, folder,
                                       context_.excluded);
    } catch (const Refusal& refusal) {
      say(concat("the base's own tests cannot run: ", message_of(refusal)));
      return std::nullopt;
    }
    const Tree& tree = base->sources.tree;
    for (const auto& installed : job_.sources.installed) {
      const std::string_view above = folder_of(installed.first);
      if (!tree.find(installed.first) && (above.empty() || tree.find(above)))
        base->sources.installed.insert(installed);
    }
    return base;
  }

  // Takes the results from a run of the base, and keeps them if another run would give the same.
  TestsByStage results_of(const VerifyJob& base, const VerifyReport& report,
                          const std::optional<Problem>& problem) const {
    TestsByStage results = finished_tests(report.stages);
    const bool is_settled = !problem || problem->reason == Reason::kNothingToRun ||
                            (problem->reason == Reason::kStageFailed && !results.empty());
    if (!cache_ || !is_settled || first_source_change(base.sources, context_.repository))
      return results;
    Paths files;
    for (const Entry& entry : base.sources.tree.entries) {
      if (base.checks.detected.empty() && entry.is_file()) files.insert(files.end(), entry.path);
    }
    if (!names_changed_files(base.checks.stages, base.sources.tree, files))
      keep_results(*cache_, base, results);
    return results;
  }

  std::optional<Problem> run_change(const Baseline& baseline) {
    const bool twice = !baseline.restored.empty();
    auto problem = run_tree(job_, TreeRole::kChange, {.guard_tests = !twice}, report_);
    // A runner that found no tests may have had them deleted.
    const bool goes_on =
        !problem || problem->reason == Reason::kNothingToRun || ended_against_its_report(report_);
    if (!twice || !goes_on) return problem;
    say(concat(baseline.restored.size(),
               " of the tests or their settings differ from the base's; running those too"));
    const SuiteOptions pristine{.pristine = true, .guard_tests = true};
    auto second = run_tree(job_, TreeRole::kChange, pristine, report_);
    // What a test links to may be the code, which the base's tests have then not yet met.
    if (!second && !baseline.linked.empty() && baseline.linked != baseline.restored)
      second = run_tree(job_, TreeRole::kChange, pristine, report_, baseline.linked);
    if (second && second->reason == Reason::kStageFailed) return masked_by(baseline, *second);
    // A pristine tree lacks the added tests, so stages that run only those have nothing to do.
    return second && second->reason != Reason::kNothingChanged ? second : problem;
  }

  std::optional<Problem> run_tree(const VerifyJob& job, TreeRole role, const SuiteOptions& options,
                                  VerifyReport& report, const Paths& kept = {}) {
    std::optional<SetupBounds> bounds(std::in_place, job.deadline_ms);
    SuiteFiles files(job.sources, job.run.policy, job.facts, job.real_copy);
    if (options.pristine && job.baseline)
      job.baseline->restore(files.tree(), context_.repository, kept);
    bounds.reset();
    auto problem =
        cache_ ? run_cached_suite(*cache_, role, job, context_.repository, files, options, report)
               : run_suite(job, files, options, report);
    // A secret could be in any of them.
    if (!options.pristine && !options.is_base && job.run.policy.environment.secrets.empty()) {
      report.artifacts =
          collect_artifacts(files, job.sources.tree, job.checks.artifacts, context_.artifacts);
    }
    with_reason(Reason::kCleanupFailed, [&] { files.remove(); });
    return problem;
  }

  const VerifyJob& job_;
  const SuiteRunsContext& context_;
  const Cache* cache_;
  VerifyReport& report_;
};

// The cache may be to blame: the host's own caches, which its entries build on, can be emptied.
bool may_come_from_cache(const Problem& problem, const VerifyReport& report) {
  const auto& [setup, build, base_results] = report.cache;
  const auto failed_build = [](const StageResult& stage) {
    return stage.name == "build" && stage.status == Status::kFail;
  };
  if (problem.reason == Reason::kDependenciesMissing) return setup || build;
  if (build && std::ranges::any_of(report.stages, failed_build)) return true;
  const auto& names = report.comparison;
  return problem.reason == Reason::kMaskedFailure && base_results && names &&
         (!names->missing.empty() || !names->newly_skipped.empty());
}

}  // namespace

std::optional<Problem> run_suites(VerifyJob& job, const SuiteRunsContext& context,
                                  VerifyReport& report) {
  auto cache = with_reason(Reason::kConfigError, [&] { return open_cache(job); });
  if (!cache) return SuiteRuns(job, context, nullptr, report).run();
  job.real_copy = needs_real_copy(*cache, job);
  try {
    auto problem = SuiteRuns(job, context, &*cache, report).run();
    if (!problem || !may_come_from_cache(*problem, report)) return problem;
    say("starting afresh, to rule out the cache as the cause");
  } catch (const CacheUnfit& unfit) {
    say(concat("starting afresh, since ", unfit.what()));
  }
  cache->may_restore = false;
  set_aside(std::exchange(report.stages, {}), report);
  report.comparison.reset();
  report.cache = {};
  for (const auto& name : context.artifacts < 0 ? Strings() : list_folder(".", context.artifacts))
    remove_tree(name, context.artifacts);
  return SuiteRuns(job, context, &*cache, report).run();
}

}  // namespace cordon::verify
