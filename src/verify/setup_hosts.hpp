#pragma once

#include "policy/options.hpp"
#include "policy/policy.hpp"

namespace cordon::verify {

// --setup-allow, --setup-allow-private and --setup-policy. They add to `hosts`, a policy that holds
// nothing else, which is merged into setup's.
bool take_setup_option(Arguments& arguments, Policy& hosts);

}  // namespace cordon::verify
