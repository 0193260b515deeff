#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "verify/report/report.hpp"

namespace cordon::verify {

// Holds the tests of one tree, by the name of the stage that reported them.
using TestsByStage = std::map<std::string, TestResults>;

// Leaves out the stages that did not finish their reports.
TestsByStage finished_tests(const std::vector<StageResult>& stages);

// A test of the base that is now missing or skipped.
struct LostTest : TestCase {
  // The runner only counts its tests. This stands for all that a stage lost, and has that as
  // `group`.
  bool is_count = false;
};

struct ComparedTests {
  TestComparison names;
  std::vector<LostTest> not_run;
};

// Compares the last run of each stage with the base's.
ComparedTests compare_tests(const TestsByStage& base, const std::vector<StageResult>& stages);

// Gives `masked_failure` for the tests that no longer run, unless one of the globs of
// --accept-tests names them or their files. Where a runner does not say which file has a test,
// `accepted_texts` gives what the base has in the accepted files.
std::optional<Problem> unaccepted_tests(const std::vector<LostTest>& not_run, const Strings& accept,
                                        const std::function<Strings()>& accepted_texts);

}  // namespace cordon::verify
