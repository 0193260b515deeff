#pragma once

#include <memory>
#include <string>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

// The folder of --changes belongs to one run. Until the run's work is in it, it holds a note that
// names the run's scratch folder, and no sweep removes that. So whatever stops the run or the
// keeping, `cordon diff` and `cordon apply` can finish it.
namespace cordon {

// Makes a folder for results, or takes an empty one that no other run has, and hides it from runs
// with these facts. `option` names it in a refusal.
Fd open_result_folder(const std::string& path, std::string_view option, HostFacts& facts);

// Gives one run a copy of its workspace, which goes with the extensions. If `changes` names a
// folder, they keep there what the command changed.
std::vector<std::unique_ptr<Extension>> copy_for_run(HostFacts& facts, bool may_layer,
                                                     const std::string& changes);

// Returns the folder that has the changes of `folder`, after keeping those of a run that could not.
// `near` is a path in or at which the workspace may be now, if it has been moved.
std::string find_changes(const std::string& folder, const std::string& near);

}  // namespace cordon
