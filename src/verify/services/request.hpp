#pragma once

#include "runner/runner.hpp"
#include "verify/detect/checks.hpp"

namespace cordon::verify {

// The run of a service, made from the one that stages start from. It has the stages' files, and
// none of their ways out or secrets. Refuses an image that is absent.
RunRequest request_for_service(const Service& service, RunRequest stage, const HostFacts& facts);

}  // namespace cordon::verify
