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

// What a test runner reported in one stage.
struct TestResults {
  std::vector<TestCase> cases;
  bool is_complete = true;  // the runner finished its report
};

}  // namespace cordon::verify
