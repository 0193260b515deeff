#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// Gives one run a copy of its workspace, which goes with the extensions. If `changes` names a
// folder, they keep there what the command changed.
std::vector<std::unique_ptr<Extension>> copy_for_run(HostFacts& facts, bool may_layer,
                                                     const std::string& changes);

}  // namespace cordon
