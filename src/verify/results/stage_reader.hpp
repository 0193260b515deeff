#pragma once

#include "verify/report/output.hpp"
#include "verify/results/runner_call.hpp"
#include "verify/results/stage_output.hpp"
#include "verify/suite.hpp"

namespace cordon::verify {

// Gets the output and the tests' results of one run of a stage.
class StageReader {
 public:
  StageReader(const VerifyJob& job, SuiteFiles& files, const Stage& stage, bool is_setup);
  StageReader(const StageReader&) = delete;
  StageReader& operator=(const StageReader&) = delete;

  // Adds what makes the runner report, and has the output come here. `variables` are the stage's.
  void attach(RunRequest& request, Variables& variables);
  // Fills in the output and the tests, once the run has left its receipt in `result`.
  void finish(StageResult& result, bool is_withheld);

 private:
  std::string read_project_file(std::string_view name) const;
  std::string with_folder(std::string_view text) const;
  void unlock_output() const;
  void make_folder() const;
  void add_arguments(RunRequest& request) const;
  void add_variable(Policy::Environment& environment, Variables& variables) const;
  std::unique_ptr<OutputReader> make_own_reader();
  std::map<std::string, Stamp> reports_in_tree() const;
  std::optional<CaseList> read_reports();
  std::optional<TestResults> gather(bool has_exited_well);

  const VerifyJob& job_;
  SuiteFiles& files_;
  const Stage& stage_;
  const bool may_test_;
  const std::string folder_;  // for reports, on the host
  RunnerCall call_;
  bool is_asked_ = false;       // the runner got what makes it report
  bool is_translated_ = false;  // the output that is kept comes from the runner's reader
  const Runner* tree_runner_ = nullptr;
  std::map<std::string, Stamp> earlier_reports_;
  Allowance allowance_;
  std::function<std::string(std::string_view)> redact_ = [](auto text) {
    return std::string(text);
  };
  std::optional<StageOutput> output_;
  std::array<HeadAndTail, 2> kept_;
};

}  // namespace cordon::verify
