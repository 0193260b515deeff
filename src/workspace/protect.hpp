#pragma once

#include "host/facts.hpp"

namespace cordon {

// Adds to `facts.hidden` each of the folders, its repository and that repository's working trees.
// Refuses a folder that contains the workspace.
void protect_folders(const Strings& folders, HostFacts& facts);

}  // namespace cordon
