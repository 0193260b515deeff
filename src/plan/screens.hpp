#pragma once

#include "host/git.hpp"
#include "host/mounts.hpp"
#include "plan/plan.hpp"

namespace cordon {

// Git changes its config by writing a whole new one to NAME.lock and renaming that, and the rename
// takes away a mount on the old one. This adds the steps that keep both from the command wherever
// it cannot write the host's git folder.
void screen_git_configs(const GitFacts& git, const std::vector<HostMount>& mounts,
                        std::vector<Step>& steps);

}  // namespace cordon
