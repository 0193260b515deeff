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

// Makes a folder for results, or takes an empty one, and hides it from runs with these facts.
// `option` names it in a refusal.
Fd open_result_folder(const std::string& path, std::string_view option, HostFacts& facts);

}  // namespace cordon
