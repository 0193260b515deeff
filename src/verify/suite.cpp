#include "verify/suite.hpp"

#include <sys/statvfs.h>

#include <string>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/units.hpp"
#include "host/git/config.hpp"
#include "verify/judge.hpp"
#include "verify/report/output.hpp"
#include "verify/report/progress.hpp"
#include "verify/report/report.hpp"
#include "verify/results/stage_reader.hpp"
#include "verify/services/services.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kLongestVariable = 128 * 1024 - 64;  // the kernel's limit, less the name

Strings named_in(const Stage& stage) {
  constexpr const char* kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ_";
  Strings names;
  for (size_t at = 0; (at = stage.run.find("CORDON_CHANGED_", at)) != std::string::npos;) {
    names.push_back(stage.run.substr(at, stage.run.find_first_not_of(kLetters, at) - at));
    at += names.back().size();
  }
  return names;
}

// The CORDON_CHANGED_* variables of one suite.
class ChangedLists {
 public:
  // With no baseline there are none.
  ChangedLists(const Baseline* baseline, SuiteFiles& files) {
    if (!baseline) return;
    const auto add = [&](const std::string& name, const Paths& paths) {
      Strings present;
      std::string listed;
      for (const auto& path : paths) {
        if (!files.tree().locate(path)) continue;  // a pristine tree lacks the added tests
        // No name may pass for an option.
        present.push_back(path.starts_with('-') ? "./" + path : path);
        listed += present.back() + '\0';
      }
      lengths_[name] = lengths_[name + "_LIST"] = present.size();
      variables_[name + "_LIST"] = files.share(lowercase(name), listed);
      if (listed.size() <= kLongestVariable && listed.find('\n') == std::string::npos) {
        variables_[name] = join(present, "\n");
      }
    };
    add("CORDON_CHANGED_FILES", baseline->changed);
    add("CORDON_CHANGED_TEST_FILES", baseline->changed_tests);
  }

  const Variables& variables() const { return variables_; }

  // Stops the run if the stage names a variable that cannot hold its list.
  void check(const Stage& stage) const {
    for (const auto& name : named_in(stage)) {
      if (!lengths_.contains(name) || variables_.contains(name)) continue;
      throw VerifyError(
          Reason::kConfigError,
          concat("stage ", quote(stage.name), ": $", name,
                 " cannot hold its list, which is too long or has a name with a newline; use "
                 "xargs -0 <\"$",
                 name, "_LIST\""));
    }
  }

  // Tells whether the stage names any of the variables, and all that it names are empty.
  bool are_empty_for(const Stage& stage) const {
    const Strings names = named_in(stage);
    return !names.empty() && std::ranges::all_of(names, [&](const auto& name) {
      return !lengths_.contains(name) || lengths_.at(name) == 0;
    });
  }

 private:
  Variables variables_;
  std::map<std::string, size_t> lengths_;  // of each variable's list
};

uint64_t free_bytes(const std::string& folder) {
  struct statvfs disk {};
  if (statvfs(folder.c_str(), &disk) < 0) return UINT64_MAX;
  return disk.f_files != 0 && disk.f_favail == 0 ? 0 : disk.f_bavail * disk.f_frsize;
}

// Returns a submodule that is not checked out and that no stage has filled, or else "".
std::string empty_submodule(const Tree& tree, const TreeCopy& copy) {
  const std::string modules = tree.read(".gitmodules").value_or("");
  for (const auto& path : parse_git_config(modules).values("submodule", "path")) {
    const Entry* entry = tree.find(path);
    if (!entry || !entry->is_folder() || !list_folder(path_in(tree.top, path)).empty()) continue;
    const auto shown = copy.locate(path);
    if (shown && S_ISDIR(shown->status.st_mode) &&
        list_folder(path_in(shown->top, shown->path)).empty())
      return path;
  }
  return "";
}

// Finds the tests that failed in one attempt of a stage and passed in another.
class FlakyTests {
 public:
  void add(const StageResult& attempt) {
    // Some runners name only the failures.
    has_passed_ |= attempt.status == Status::kPass;
    if (!attempt.tests) return;
    for (const TestCase& test : attempt.tests->cases) {
      if (test.status == TestStatus::kFailed) failed_.insert(test.name);
      if (test.status == TestStatus::kPassed) passed_.insert(test.name);
    }
  }

  Strings names() const {
    Strings both;
    for (const auto& name : failed_) {
      if (has_passed_ || passed_.contains(name)) both.push_back(name);
    }
    return both;
  }

 private:
  std::set<std::string> failed_, passed_;
  bool has_passed_ = false;
};

class Suite {
 public:
  Suite(const VerifyJob& job, SuiteFiles& files, SuiteOptions options, VerifyReport& report)
      : job_(job),
        files_(files),
        report_(report),
        options_(std::move(options)),
        first_(report.stages.size()),
        next_(first_),
        lists_(job.baseline ? &*job.baseline : nullptr, files) {
    for (const auto* stages : {&job.checks.setup, &job.checks.stages}) {
      for (const Stage& stage : *stages) {
        lists_.check(stage);
        report.stages.push_back(
            {stage.name, stage.run, stages == &job.checks.setup, options_.pristine});
        report.stages.back().advisory = stage.advisory;
        report.stages.back().is_base = options_.is_base;
      }
    }
    if (options_.guard_tests && job.baseline) {
      files.freeze(guard_.emplace(files.tree(), job.baseline->test_inputs).files());
    }
  }

  std::optional<Problem> run() {
    if (auto problem = run_each(job_.checks.setup)) return problem;
    const size_t first = next_;
    auto problem =
        job_.checks.services.empty() ? run_each(job_.checks.stages) : run_with_services();
    if (problem) return problem;
    return flaky_ ? flaky_ : lack_of_evidence(first);
  }

 private:
  std::optional<Problem> run_with_services() {
    services_ = make_services(job_, report_.output_withheld);
    const bool is_fresh = job_.checks.setup.empty() && !report_.stages.back().pristine;
    auto problem = services_->start(is_fresh ? nullptr : &files_);
    if (!problem) problem = run_each(job_.checks.stages);
    try {
      services_->stop();
    } catch (const SystemError& error) {
      return Problem{Reason::kCleanupFailed, error.what()};
    }
    return problem;
  }

  std::optional<Problem> run_each(const std::vector<Stage>& stages) {
    for (const Stage& stage : stages) {
      const size_t done = next_ - first_;
      StageResult& result = report_.stages[next_++];
      if (done < options_.cached_stages) {
        result.status = Status::kPass;
        result.cached = true;
        show_end(result);
        continue;
      }
      if (options_.before_stage) options_.before_stage(done);
      if (stage.advisory && (options_.pristine || options_.is_base)) {
        result.status = Status::kSkipped;
        continue;
      }
      show_start(result);
      auto problem = run_with_retries(stage, result);
      if (report_.output_withheld) result.out = result.err = "";
      if (!options_.is_base) show_network_notices(result, notices_shown_);
      const bool is_advice = problem && stage.advisory && problem->reason != Reason::kCancelled;
      show_end(result, is_advice && result.status == Status::kNotRun ? problem->detail : "");
      if (!problem || is_advice) continue;
      if (problem->reason != Reason::kFlaky) return problem;
      // A later stage may still show that the tree is broken.
      if (!flaky_) flaky_ = std::move(problem);
    }
    return std::nullopt;
  }

  // The result stays that of the first attempt, which has the failure to look at.
  std::optional<Problem> run_with_retries(const Stage& stage, StageResult& result) {
    const StageResult blank = result;
    auto problem = run_stage(stage, result);
    result.attempts = 1;
    if (!problem || problem->reason != Reason::kStageFailed || stage.advisory || options_.is_base)
      return problem;
    FlakyTests flaky;
    flaky.add(result);
    bool has_passed = false;
    while (!has_passed && result.attempts <= job_.request.retries) {
      show_retry(result, job_.request.retries);
      ++result.attempts;
      StageResult again = blank;
      auto next = run_stage(stage, again);
      if (next && (next->reason == Reason::kCancelled || next->reason == Reason::kMaskedFailure))
        return next;
      has_passed = again.status == Status::kPass;
      if (!has_passed && again.status != Status::kFail) break;
      flaky.add(again);
    }
    result.flaky_tests = flaky.names();
    const std::string names =
        result.flaky_tests.empty() ? "" : "; flaky: " + some_of(result.flaky_tests);
    if (!has_passed) {
      if (result.attempts > 1)
        problem->detail += concat("; it passed in none of ", result.attempts, " attempts", names);
      return problem;
    }
    result.status = Status::kNotRun;
    return Problem{Reason::kFlaky,
                   concat("stage ", quote(stage.name), ": it failed, and then passed in attempt ",
                          result.attempts, " on the same tree", names)};
  }

  std::optional<Problem> run_stage(const Stage& stage, StageResult& result) {
    StageFacts facts{.lists_are_empty = lists_.are_empty_for(stage)};
    facts.setup_can_fetch = job_.checks.can_fetch || !job_.checks.setup.empty();
    facts.setup_is_online =
        needs_relay(job_.request.setup_hosts) || job_.run.policy.network.mode == NetworkMode::kHost;
    facts.output_withheld = report_.output_withheld;
    StageReader reader(job_, files_, stage, result.is_setup);
    RunRequest request = request_for(stage, result.is_setup, reader);
    if (job_.deadline_ms) {
      const uint64_t left = *job_.deadline_ms - std::min(monotonic_ms(), *job_.deadline_ms - 1);
      Limit& timeout = request.policy.limits.timeout;
      facts.out_of_budget = left < timeout.value_or(kNoLimit);
      if (facts.out_of_budget) timeout = left;
    }
    if (services_) services_->admit(request);
    request.options.disk_used = &disk_used_;
    request.options.stdio.descriptors[0] = no_input_.get();
    const Receipt& receipt = result.receipt.emplace(cordon::run(request));
    facts.free_bytes = free_bytes(files_.folder());
    reader.finish(result, report_.output_withheld);
    // The pristine tree runs only once the visible one has done without.
    if (!result.pristine) {
      facts.empty_submodule = empty_submodule(job_.sources.tree, files_.tree());
      facts.lacks_folder = !files_.tree().locate(stage.dir);
    }

    Judgement judgement = judge(stage, result, receipt, facts);
    const bool is_guarded = guard_ && !judgement.problem && !stage.advisory;
    if (const auto path = is_guarded ? guard_->first_change() : std::nullopt) {
      judgement = {Status::kFail,
                   Problem{Reason::kMaskedFailure,
                           concat("stage ", quote(stage.name), " wrote ", quote(*path),
                                  ", which decides whether the tests pass")}};
    }
    const bool was_cancelled = judgement.problem && judgement.problem->reason == Reason::kCancelled;
    if (auto lost = services_ && !was_cancelled ? services_->check_all() : std::nullopt) {
      judgement = {Status::kNotRun, std::move(lost)};
    }
    result.status = judgement.status;
    return judgement.problem;
  }

  RunRequest request_for(const Stage& stage, bool is_setup, StageReader& reader) const {
    RunRequest request = job_.run;
    Policy& policy = request.policy;
    request.command = stage.command;
    if (stage.command.empty()) {
      // The shell enters the folder, since an earlier stage may make it, or put a symlink there.
      const std::string enter =
          stage.dir.empty() ? "" : concat("cd ./", shell_quote(stage.dir), " || exit; ");
      request.command = {
          "/bin/sh", "-c",
          concat(enter, stage.prepare, stage.prepare.empty() ? "" : "; ", stage.run)};
      policy.chdir = job_.sources.workspace;
    }
    policy.limits.timeout =
        std::min(job_.stage_timeout.value_or(kNoLimit), stage.timeout_ms.value_or(kNoLimit));
    if (is_setup) merge(policy, job_.request.setup_hosts);
    Variables variables = job_.checks.env;
    for (const auto& name : policy.environment.pass) variables.erase(name);  // the operator's wins
    variables.insert(lists_.variables().begin(), lists_.variables().end());
    variables["CORDON_OUTPUT_DIR"] = files_.output_inside();
    reader.attach(request, variables);
    files_.lend(request, std::move(variables));
    return request;
  }

  // Every stage has passed or been skipped.
  std::optional<Problem> lack_of_evidence(size_t first) const {
    bool has_passed = false, has_runner = false, runner_has_passed = false, decides = false;
    uint64_t skipped = 0;
    for (const Stage& stage : job_.checks.stages) {
      const StageResult& result = report_.stages[first++];
      if (stage.advisory) continue;
      const bool passes = result.status == Status::kPass;
      decides = true;
      skipped += result.tests ? result.tests->counts().skipped : 0;
      has_passed |= passes;
      has_runner |= stage.patterns.runs_tests;
      runner_has_passed |= stage.patterns.runs_tests && passes;
    }
    if ((has_runner || !job_.checks.detected.empty()) && !runner_has_passed) {
      return Problem{Reason::kNothingToRun,
                     concat(skipped > 0  ? "every test was skipped; enable some"
                            : has_runner ? "the test runner found no tests; add some"
                                         : "no stage ran any tests; add some",
                            ", or write the checks in cordon.json")};
    }
    if (!decides) {
      return Problem{Reason::kNothingToRun,
                     "every stage is advisory; add one that decides the verdict"};
    }
    if (has_passed) return std::nullopt;
    return Problem{Reason::kNothingChanged,
                   concat("every stage was skipped, since its list of changed files is empty",
                          job_.baseline ? "" : "; name the revision to compare with --base")};
  }

  const VerifyJob& job_;
  SuiteFiles& files_;
  VerifyReport& report_;
  const SuiteOptions options_;
  const size_t first_;  // this and the next are places in the report's stages
  size_t next_;
  uint64_t disk_used_ = 0;
  ChangedLists lists_;
  std::optional<TestGuard> guard_;
  std::unique_ptr<Services> services_;
  std::optional<Problem> flaky_;
  std::set<std::string> notices_shown_;
  Fd no_input_ = open_file("/dev/null", O_RDONLY);
};

}  // namespace

std::optional<Problem> run_suite(const VerifyJob& job, SuiteFiles& files, SuiteOptions options,
                                 VerifyReport& report) {
  return Suite(job, files, std::move(options), report).run();
}

}  // namespace cordon::verify
