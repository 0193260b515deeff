#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cordon::verify {

enum class TestStatus : uint8_t { kPassed, kFailed, kSkipped };

struct TestCase {
  std::string name;  // as the runner's users know it, and the same in each tree that has the test
  TestStatus status = TestStatus::kPassed;
  std::string group;    // the name without parameters or subtests
  std::string file;     // from the top of the workspace; empty where the runner does not say
  std::string message;  // the first lines of a failure
};

struct TestCounts {
  uint64_t passed = 0, failed = 0, skipped = 0;

  uint64_t total() const { return passed + failed + skipped; }
  void add(TestStatus status) {
    ++(status == TestStatus::kPassed ? passed : status == TestStatus::kFailed ? failed : skipped);
  }
  void add(const TestCounts& more) {
    passed += more.passed;
    failed += more.failed;
    skipped += more.skipped;
  }
};

// What a test runner reported in one stage.
struct TestResults {
  std::vector<TestCase> cases;  // no two have the same name
  bool is_complete = true;      // the runner finished its report
  TestCounts unnamed;           // what it counted beyond `cases`
  // If this is false, a test that is not among `cases` may have run all the same.
  bool names_every_test = true;
  // The runner was only recognised by its output, which anything may have printed.
  bool is_guessed = false;

  TestCounts counts() const {
    TestCounts all = unnamed;
    for (const TestCase& test : cases) all.add(test.status);
    return all;
  }
  std::vector<std::string> failures() const {
    std::vector<std::string> names;
    for (const TestCase& test : cases) {
      if (test.status == TestStatus::kFailed) names.push_back(test.name);
    }
    return names;
  }
};

}  // namespace cordon::verify
