#pragma once

#include <optional>
#include <string>

#include "base/scratch.hpp"
#include "host/resolver.hpp"

// Brings a command's commits from a private git folder into the host's. git_record.hpp describes
// the folder that this starts from.
namespace cordon {

// Returns who gets the files that root makes for another user's git folder, or else nothing.
std::optional<Identity> owner_of_files_in(const HostPath& git_folder);

// Makes a locked folder in GIT_FOLDER/cordon, and its proof. It stays until its commits are back.
ClaimedFolder claim_git_work(const HostPath& git_folder);

// Brings the commits back and removes the folder, which `lock` holds. The work is done by a process
// that outlives this one and has only the rights of the folder's owner. Returns false, having said
// why, if the folder stays for the next run. `workspace` is the caller's.
bool return_git_work(const Fd& lock, const std::string& workspace, bool was_killed = false);

// Does the same for each folder in GIT_FOLDER/cordon whose run has gone. One that has no proof is
// named and left alone.
void return_abandoned_git_work(const std::string& git_folder, const std::string& workspace);

}  // namespace cordon
