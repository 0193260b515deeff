#pragma once

#include <memory>
#include <string>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// Under --git write, and in a copy, gives the command a private git folder in place of each real
// one. The extension brings the commits back, unless they are a copy's. It is null where the run
// needs none. With `only_plan`, nothing is made.
std::unique_ptr<Extension> use_private_git(const Policy& policy, HostFacts& facts,
                                           bool keeps_changes, bool only_plan);

// Brings back the commits of killed runs, in each repository of the workspace. With `after_run`,
// this process was started beside a run, and first waits for that to end.
void return_abandoned_commits(const std::string& workspace, bool after_run);

}  // namespace cordon
