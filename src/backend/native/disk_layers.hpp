#pragma once

#include <optional>

#include "base/scratch.hpp"
#include "plan/plan.hpp"

namespace cordon {

// An ordinary user's overlay records removed folders in user.* attributes, which tmpfs has only
// since Linux 6.6. Before that, this moves the plan's upper layers to the folder that it returns.
std::optional<ScratchFolder> move_layers_to_disk_if_needed(Plan& plan);

}  // namespace cordon
