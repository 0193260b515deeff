#pragma once

#include "host/facts.hpp"
#include "plan/layout.hpp"

namespace cordon {

// Lays the rebuilt settings in place. Call it once all that is shown is there, before the masks.
void plan_settings(const HostFacts& facts, Layout& layout);

}  // namespace cordon
