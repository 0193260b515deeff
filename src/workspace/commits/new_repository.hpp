#pragma once

#include <optional>
#include <string>

#include "host/resolver.hpp"

// A repository that a command created in a copy has no counterpart on the host. The host's git
// makes an empty one, and the command's work then comes back into that as into any other.
namespace cordon {

// Makes the folder `tree` with an empty repository in it, and returns that one's git folder. It has
// the same storage format as the git data in `model`.
std::string init_git_folder(const std::string& tree, const std::string& model,
                            const std::string& workspace);

// Returns the .git of the folder `tree` in the workspace. If there is none, it first becomes a copy
// of `empty`. Returns nothing if `tree` is missing, or a symlink or a file is in the way.
std::optional<HostPath> add_git_folder(const std::string& workspace, const std::string& tree,
                                       const std::string& empty);

}  // namespace cordon
