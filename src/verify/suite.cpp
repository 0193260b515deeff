#include "verify/suite.hpp"

#include <sys/statvfs.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/units.hpp"
#include "host/git/config.hpp"
#include "verify/baseline/changed_lists.hpp"
#include "verify/judge.hpp"
#include "verify/report/output.hpp"
#include "verify/report/progress.hpp"
#include "verify/services/services.hpp"

namespace cordon::verify {
namespace {

uint64_t free_bytes(const std::string& folder) {
  struct statvfs disk {};
  if (statvfs(folder.c_str(), &disk) < 0) return UINT64_MAX;
  return disk.f_files != 0 && disk.f_favail == 0 ? 0 : disk.f_bavail * disk.f_frsize;
}

// One that is not checked out, and that no stage has filled. Empty if there is none.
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

class Suite {
 public:
  Suite(const VerifyJob& job, SuiteFiles& files, SuiteOptions options, VerifyReport& report)
      : job_(job),
        files_(files),
        report_(report),
        next_(report.stages.size()),
        lists_(job.baseline ? &*job.baseline : nullptr, files) {
    for (const auto* stages : {&job.checks.setup, &job.checks.stages}) {
      for (const Stage& stage : *stages) {
        lists_.check(stage);
        report.stages.push_back(
            {stage.name, stage.run, stages == &job.checks.setup, options.pristine});
      }
    }
    if (options.guard_tests && job.baseline) {
      files.freeze(guard_.emplace(files.tree(), job.baseline->test_inputs).files());
    }
  }

  std::optional<Problem> run() {
    if (auto problem = run_each(job_.checks.setup)) return problem;
    const size_t first = next_;
    auto problem =
        job_.checks.services.empty() ? run_each(job_.checks.stages) : run_with_services();
    return problem ? problem : lack_of_evidence(first);
  }

 private:
  std::optional<Problem> run_with_services() {
    services_ = make_services(job_, report_.output_withheld);
    Services& services = *services_;
    const bool is_fresh = job_.checks.setup.empty() && !report_.stages.back().pristine;
    auto problem = services.start(is_fresh ? nullptr : &files_);
    if (!problem) problem = run_each(job_.checks.stages);
    try {
      services.stop();
    } catch (const SystemError& error) {
      return Problem{Reason::kCleanupFailed, error.what()};
    }
    return problem;
  }

  std::optional<Problem> run_each(const std::vector<Stage>& stages) {
    for (const Stage& stage : stages) {
      StageResult& result = report_.stages[next_++];
      show_start(result);
      auto problem = run_stage(stage, result);
      if (report_.output_withheld) result.out = result.err = "";
      show_network_notices(result, notices_shown_);
      show_end(result);
      if (problem) return problem;
    }
    return std::nullopt;
  }

  std::optional<Problem> run_stage(const Stage& stage, StageResult& result) {
    StageFacts facts{.lists_are_empty = lists_.are_empty_for(stage)};
    RunRequest request = request_for(stage, result.is_setup);
    if (job_.deadline_ms) {
      const uint64_t left = *job_.deadline_ms - std::min(monotonic_ms(), *job_.deadline_ms - 1);
      Limit& timeout = request.policy.limits.timeout;
      facts.out_of_budget = left < timeout.value_or(kNoLimit);
      if (facts.out_of_budget) timeout = left;
    }
    if (services_) services_->admit(request);
    request.options.disk_used = &disk_used_;
    std::array<HeadAndTail, 2> output;
    request.options.stdio.descriptors[0] = no_input_.get();
    request.options.stdio.capture = [&](int stream, std::string_view bytes) {
      output.at(stream - 1).add(bytes);
    };
    const Receipt& receipt = result.receipt.emplace(cordon::run(request));
    result.out = output[0].text();
    result.err = output[1].text();
    result.dropped_bytes = output[0].dropped() + output[1].dropped();
    facts.free_bytes = free_bytes(files_.folder());
    // The pristine tree runs only once the visible one has done without.
    if (!result.pristine) {
      facts.empty_submodule = empty_submodule(job_.sources.tree, files_.tree());
      facts.lacks_folder = !files_.tree().locate(stage.dir);
    }

    Judgement judgement = judge(stage, result, receipt, facts);
    if (const auto path = guard_ && !judgement.problem ? guard_->first_change() : std::nullopt) {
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

  RunRequest request_for(const Stage& stage, bool is_setup) const {
    RunRequest request = job_.run;
    Policy& policy = request.policy;
    request.command = stage.command;
    if (stage.command.empty()) {
      // Inside, since an earlier stage may make the folder, or leave a symlink in its place.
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
    files_.lend(request, std::move(variables));
    return request;
  }

  // Every stage has passed or been skipped.
  std::optional<Problem> lack_of_evidence(size_t first) const {
    size_t passed = 0;
    size_t runners = 0;
    size_t runners_passed = 0;
    for (const Stage& stage : job_.checks.stages) {
      const bool passes = report_.stages[first++].status == Status::kPass;
      passed += passes ? 1 : 0;
      runners += stage.patterns.runs_tests ? 1 : 0;
      runners_passed += stage.patterns.runs_tests && passes ? 1 : 0;
    }
    if (runners > 0 && runners_passed == 0) {
      return Problem{
          Reason::kNothingToRun,
          "the test runner found no tests; add some, or write the checks in cordon.json"};
    }
    if (passed > 0) return std::nullopt;
    return Problem{Reason::kNothingChanged,
                   concat("every stage was skipped, since its list of changed files is empty",
                          job_.baseline ? "" : "; name the revision to compare with --base")};
  }

  const VerifyJob& job_;
  SuiteFiles& files_;
  VerifyReport& report_;
  size_t next_;  // in the report's stages
  uint64_t disk_used_ = 0;
  ChangedLists lists_;
  std::optional<TestGuard> guard_;
  std::unique_ptr<Services> services_;
  std::set<std::string> notices_shown_;
  Fd no_input_ = open_file("/dev/null", O_RDONLY);
};

}  // namespace

std::optional<Problem> run_suite(const VerifyJob& job, SuiteFiles& files, SuiteOptions options,
                                 VerifyReport& report) {
  return Suite(job, files, options, report).run();
}

}  // namespace cordon::verify
