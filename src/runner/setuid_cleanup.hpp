#pragma once

#include <ctime>

#include "host/facts.hpp"

namespace cordon {

// Undoes, once a run has ended, what no mount could keep its command from planting on the host:
// root's setuid bits.
class SetuidCleanup {
 public:
  // Make it before the run.
  SetuidCleanup(const Policy& policy, const HostFacts& facts) : policy_(policy), facts_(facts) {}
  void carry_out(bool may_have_setuid_files) const;

 private:
  const Policy& policy_;
  const HostFacts& facts_;
  time_t started_ = std::time(nullptr);
};

}  // namespace cordon
