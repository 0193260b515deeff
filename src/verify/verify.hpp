#pragma once

#include <optional>
#include <string>

#include "policy/options.hpp"
#include "policy/policy.hpp"
#include "runner/runner.hpp"
#include "verify/report/report.hpp"

namespace cordon::verify {

// Holds what the operator asks for.
struct VerifyOptions {
  RunRequest run;  // the policy, and the command if there is one
  std::string profile;
  std::optional<std::string> rev, base;
  Strings accept_tests;
  Policy setup_hosts;  // only its allowed hosts are set
  Limit stage_timeout;
  Strings skip;  // names of stages
  uint64_t retries = 0;
  bool use_cache = true;
  bool keep_output = false;
  std::string artifacts;  // a folder; absolute, like the next
  Strings report_files;   // kept from the stages
};

// Never throws: whatever goes wrong is a verdict. It shows its progress on stderr.
VerifyReport verify(const VerifyOptions& request);

// Takes --setup-allow, --setup-allow-private and --setup-policy. They add to `hosts`, a policy that
// holds nothing else, which is merged into setup's.
bool take_setup_option(Arguments& arguments, Policy& hosts);

}  // namespace cordon::verify
