#pragma once

#include <memory>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// Puts the policy's image, from the store, beneath a native sandbox. It has to amend the plan last.
std::unique_ptr<Extension> make_image_root(const Policy& policy, HostFacts& facts);

}  // namespace cordon
