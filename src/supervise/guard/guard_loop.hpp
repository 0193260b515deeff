#pragma once

#include "host/git/sanitizer.hpp"
#include "plan/guards.hpp"

namespace cordon {

struct GuardJob {
  const HostFacts& facts;
  const Plan& plan;
  const GuardList& guards;
  GitSanitizer& sanitizer;
  int channel;  // to the supervisor
  bool is_built_ahead, is_lasting;
};

// This is the last order where a guard may have been lost unseen, as on an engine.
inline constexpr std::string_view kRunFailed = "failed";
// A lasting sandbox sends these while it runs.
inline constexpr std::string_view kSandboxIdle = "idle", kSandboxBusy = "busy", kCheckNow = "check";

// The first order brings init's pidfd and, if mounts can be added, the sandbox's root and mount
// namespace. Any other but those three ends the run. The process sends notices, of one word each.
// Its last message has the failure, an empty word, and then three words for each event.
void run_guard_process(const GuardJob& job);

}  // namespace cordon
