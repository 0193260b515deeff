#pragma once

#include "runner/sandbox.hpp"

namespace cordon {

// Runs one command to its end. A bad policy or a failed sandbox is an outcome, not an exception.
Receipt run(RunRequest request);

// These create no sandbox, and throw a Refusal where a run would be refused.
Policy resolved_policy(const RunRequest& request);
Strings describe_plan(const RunRequest& request);
// Lists the protections that the request's backend cannot give, as `enforced.missing` does.
Strings missing_protections(const RunRequest& request);

}  // namespace cordon
