#pragma once

#include <optional>

#include "verify/baseline/comparison.hpp"
#include "verify/cache/cache.hpp"

// The results of a base's tests, in the cache. `checks` are the base's.
namespace cordon::verify {

std::optional<TestsByStage> find_results(const Cache& cache, const VerifyJob& job,
                                         const Checks& checks);
void keep_results(const Cache& cache, const VerifyJob& job, const TestsByStage& results);

}  // namespace cordon::verify
