#pragma once

#include "backend/backend.hpp"

namespace cordon {

// Uses macOS's sandbox. On any other system it can only describe what it would do.
class SandboxExecBackend : public Backend {
 public:
  Strings missing(const Job& job) const override;
  // Returns the lines of the profile.
  Strings describe(const Job& job) const override;
  std::unique_ptr<BackendSandbox> create(const Job& job, Receipt& receipt) override;
};

}  // namespace cordon
