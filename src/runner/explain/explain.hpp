#pragma once

#include <memory>

#include "runner/request.hpp"
#include "secrets/secrets.hpp"

namespace cordon {

// Add this extension after the relay's, whose findings it reads. `secrets` may be null.
std::unique_ptr<Extension> make_explainer(const RunRequest& request, const Policy& policy,
                                          const HostFacts& facts, const SecretGuard* secrets);

}  // namespace cordon
