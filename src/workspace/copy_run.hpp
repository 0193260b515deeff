#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/facts.hpp"
#include "supervise/companion.hpp"

namespace cordon {

// Gives one run a copy of its workspace, which goes with the companions. If `changes` names a
// folder, they keep there what the command changed.
std::vector<std::unique_ptr<Companion>> copy_for_run(HostFacts& facts, bool may_layer,
                                                     const std::string& changes);

}  // namespace cordon
