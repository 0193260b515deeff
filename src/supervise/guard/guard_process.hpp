#pragma once

#include <memory>

#include "host/git/sanitizer.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// A process beside a run that puts its guards back, keeps its git views up to date, and undoes what
// the command plants for the host's git. It outlives a supervisor that is killed, to finish that.
class GuardProcess : public Extension {
 public:
  // Has what was planted so far undone now. The notices go to `reply`, which is then closed.
  virtual void check_now(int reply) = 0;
  // Call it once no process of the run is left. Returns whether the sanitizer's work is done.
  virtual bool end(Receipt& receipt) = 0;
};

// If the sandbox `is_built_ahead`, nothing is done until it gets its command. This returns null for
// sandbox-exec, whose guards are rules.
std::unique_ptr<GuardProcess> make_guard_process(const Policy& policy, const HostFacts& facts,
                                                 GitSanitizer& sanitizer, bool is_built_ahead,
                                                 bool is_lasting);

}  // namespace cordon
