#pragma once

#include <stdexcept>

#include "verify/cache/cache.hpp"

namespace cordon::verify {

// Decides which other trees may start from what a suite leaves.
enum class TreeRole : uint8_t {
  kBase,    // any change to it may, from its setup and its build
  kChange,  // none may
  kAlone,   // there is no base: one in which setup would find the same may, from its setup
};

// Says that what came from the cache has turned out not to do. The suite has to start afresh.
struct CacheUnfit : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Tells whether the stages have to work on a real copy, whose files can be watched and dated.
bool needs_real_copy(const Cache& cache, const VerifyJob& job);

// Works like run_suite(), but starts from what the cache has, and adds to that.
std::optional<Problem> run_cached_suite(const Cache& cache, TreeRole role, const VerifyJob& job,
                                        Repository& repository, SuiteFiles& files,
                                        SuiteOptions options, VerifyReport& report);

}  // namespace cordon::verify
