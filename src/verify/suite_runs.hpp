#pragma once

#include "verify/suite.hpp"

namespace cordon::verify {

struct SuiteRunsContext {
  Repository& repository;
  Checks base_checks;     // with a base: what it runs itself
  std::string scratch;    // a folder to check the base out in
  const Paths& excluded;  // from every tree
  int artifacts;          // a folder, or -1
};

// Runs the suite on each tree that the verdict needs: the base, the tree as it is, and the tree
// with the base's tests. It fills in the report's stages, comparison, cache and artifacts.
std::optional<Problem> run_suites(VerifyJob& job, const SuiteRunsContext& context,
                                  VerifyReport& report);

}  // namespace cordon::verify
