#pragma once

#include <functional>

#include "base/fd.hpp"
#include "host/git/sanitizer.hpp"
#include "plan/guards.hpp"
#include "policy/receipt.hpp"

namespace cordon {

struct GuardJob {
  const HostFacts& facts;
  const Plan& plan;
  const GuardList& guards;
  GitSanitizer& sanitizer;
  std::function<void(const std::string&)> tell;  // prints a notice; it must not block
};

struct GuardResult {
  std::vector<GuardEvent> events;
  std::string failure;  // why the run was ended, if it was
};

// The work of the guard process while the command runs. It returns once `channel` is readable.
// Without `root` and `mounts` it mounts nothing, and only runs the sanitizer.
GuardResult keep_guards(const GuardJob& job, int channel, int init, Fd root, Fd mounts);

}  // namespace cordon
