#pragma once

#include "runner/sandbox.hpp"

// Whole runs, and questions about them.
namespace cordon {

// Prepare, create, start, wait. A bad policy or a failed sandbox is an outcome, not an exception.
Receipt run(RunRequest request);

// These create no sandbox, and throw a Refusal where a run would be refused.
Policy resolved_policy(const RunRequest& request);
Strings planned_steps(const RunRequest& request);
// What the request's backend declares that it cannot give, as in `enforced.missing`.
Strings missing_protections(const RunRequest& request);

}  // namespace cordon
