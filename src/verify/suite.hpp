#pragma once

#include "verify/baseline/baseline.hpp"
#include "verify/suite_files.hpp"
#include "verify/verify.hpp"

namespace cordon::verify {

// Holds all that is settled before the first stage.
struct VerifyJob {
  const VerifyOptions& request;
  RunRequest run;  // resolved, with the default limits; each stage starts from it
  HostFacts facts;
  SourceTree sources;
  Checks checks;
  std::optional<Baseline> baseline;
  std::string base_commit;
  bool real_copy = false;  // the stages get one, even where an overlay would do
  Limit stage_timeout;
  std::optional<uint64_t> deadline_ms;  // by monotonic_ms()
};

struct SuiteOptions {
  bool pristine = false;
  bool guard_tests = false;
  bool is_base = false;  // the tree is the base itself
  size_t cached_stages =
      0;  // so many, counted from the first of setup, have left their files already
  // Is called before each stage that runs, with the number of stages that lie before it.
  std::function<void(size_t done)> before_stage;
};

// Runs setup and the stages in order, until one does not pass, and adds them all to the report.
std::optional<Problem> run_suite(const VerifyJob& job, SuiteFiles& files, SuiteOptions options,
                                 VerifyReport& report);

}  // namespace cordon::verify
