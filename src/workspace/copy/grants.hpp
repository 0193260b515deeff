#pragma once

#include "host/facts.hpp"
#include "workspace/tree.hpp"

// What a policy's grants mean where the workspace is a copy. plan/copy_views.cpp does the rest.
namespace cordon {

// Rewrites the grants so that each place where the workspace would show has a grant whose source
// lies in it, and drops those that ask for no more than the copy gives.
void fit_grants_to_copy(HostFacts& facts);

// The paths of the workspace that grants and private folders are mounted on, by any of its names.
Paths mount_points_in_workspace(const HostFacts& facts);

}  // namespace cordon
