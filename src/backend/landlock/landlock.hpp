#pragma once

#include "backend/backend.hpp"

namespace cordon {

// Landlock and seccomp on the host's own tree, for hosts that give no user namespaces.
class LandlockBackend : public Backend {
 public:
  Strings missing(const Job& job) const override;
  Strings describe(const Job& job) const override;
  void run(const Job& job, Receipt& receipt) const override;
};

}  // namespace cordon
