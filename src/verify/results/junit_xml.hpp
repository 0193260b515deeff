#pragma once

#include <functional>
#include <string_view>

#include "verify/results/results.hpp"

namespace cordon::verify {

struct JUnitCase {
  std::string name, classname, file;
  TestStatus status = TestStatus::kPassed;
  std::string message, text;  // of its first failure
};

// The build for macOS has no XML parser.
bool can_read_junit();
// Returns false unless the text is a whole document of test suites.
bool visit_junit(std::string_view text, const std::function<void(const JUnitCase&)>& visit);

}  // namespace cordon::verify
