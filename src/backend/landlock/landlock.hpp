#pragma once

#include "backend/backend.hpp"

namespace cordon {

// Uses Landlock and seccomp on the host's own tree, for hosts that give no user namespaces.
class LandlockBackend : public Backend {
 public:
  Strings missing(const Job& job) const override;
  Strings describe(const Job& job) const override;
  std::unique_ptr<BackendSandbox> create(const Job& job, Receipt& receipt) override;
};

}  // namespace cordon
