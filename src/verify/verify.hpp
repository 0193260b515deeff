#pragma once

#include <optional>
#include <string>

#include "runner/runner.hpp"
#include "verify/report/report.hpp"

namespace cordon::verify {

// What the operator asks for.
struct VerifyOptions {
  RunRequest run;  // the policy, and the command if there is one
  std::string profile;
  std::optional<std::string> rev, base;
  Strings accept_tests;
  Policy setup_hosts;  // only its allowed hosts are set
  Limit stage_timeout;
  bool keep_output = false;
  std::string artifacts;  // a folder; absolute, like the next
  Strings report_files;   // kept from the stages
};

// Never throws: whatever goes wrong is a verdict. It shows its progress on stderr.
VerifyReport verify(const VerifyOptions& request);

}  // namespace cordon::verify
