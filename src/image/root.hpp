#pragma once

#include <memory>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// If the policy names an image of the store by a name or a tag, puts its digest in the policy.
void pin_image(Policy& policy, const Caller& caller);

// Puts the policy's image, from the store, beneath a native sandbox. It has to amend the plan last.
// A writable root is kept in `facts.substitutes.root`. If that is empty, this sets it to a folder
// that lasts as long as the result. With `only_plan` it makes nothing.
std::unique_ptr<Extension> make_image_root(const Policy& policy, HostFacts& facts, bool only_plan);

}  // namespace cordon
