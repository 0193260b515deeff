#pragma once

#include <memory>

#include "network/secrets.hpp"
#include "runner/runner.hpp"

namespace cordon {

// The companion of --explain. It comes after the relay, whose findings it reads. `secrets` may be
// null.
std::unique_ptr<Companion> make_explainer(const RunRequest& request, const Policy& policy,
                                          const HostFacts& facts, const SecretGuard* secrets);

}  // namespace cordon
