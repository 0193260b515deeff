#pragma once

#include <optional>
#include <string>

#include "base/scratch.hpp"
#include "host/resolver.hpp"

// Brings a command's commits from a private git folder into the host's. git_record.hpp describes
// the folder that this starts from.
namespace cordon {

// Who gets the files that this process makes for a git folder. Nobody else, unless it is root.
std::optional<Identity> owner_of_files_in(const HostPath& git_folder);

// A new, locked folder in GIT_FOLDER/cordon. It has a proof. No sweep removes it before its commits
// are back.
ClaimedFolder claim_git_work(const HostPath& git_folder);

// Brings the commits back and removes the folder, which `lock` holds. The work is done by a process
// that outlives this one and has only the rights of the folder's owner. Returns false, having said
// why, if the folder stays for the next run. `workspace` is the caller's.
bool return_git_work(const Fd& lock, const std::string& workspace, bool was_killed = false);

// The same for each folder in GIT_FOLDER/cordon whose run has gone. One that has no proof is
// named and left alone.
void return_abandoned_git_work(const std::string& git_folder, const std::string& workspace);

}  // namespace cordon
