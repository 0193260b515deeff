#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "runner/runner.hpp"

// What differs between Cordon's two programs. `cordon` links features_lean.cpp, so that a plain
// run loads nothing else, and `cordon-helper` links features_full.cpp.
namespace cordon {

// Thrown by the lean program before it has done anything: the helper has to take over.
struct NeedsHelper {};

struct Features {
  std::unique_ptr<Backend> backend;
  std::vector<std::unique_ptr<Extension>> extensions;
};

// As soon as the policy is resolved. It may give `options` a head start, or throw NeedsHelper.
void begin_features(const RunRequest& request, const Job& job, RunOptions& options);

// The backend and the extensions that a resolved policy calls for. It may add to `facts` and
// `options`.
Features assemble_features(const RunRequest& request, const Policy& policy, HostFacts& facts,
                           RunOptions& options);

// Whether the request needs nothing but the native backend.
bool is_plain(const RunRequest& request, const Policy& policy);

}  // namespace cordon
