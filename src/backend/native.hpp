#pragma once

#include "backend/backend.hpp"

namespace cordon {

// Namespaces, cgroups, seccomp and Landlock, set up by Cordon itself.
class NativeBackend : public Backend {
 public:
  Strings missing(const Job& job) const override;
  Strings describe(const Job& job) const override;
  void run(const Job& job, Receipt& receipt) const override;
};

}  // namespace cordon
