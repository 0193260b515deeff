#pragma once

#include <optional>
#include <string>

#include "host/facts.hpp"

namespace cordon {

// Git runs on the host, where alternates and symlinks would let it read any repository. Returns a
// path that they lead to outside the git folder, and that is hidden or has not been granted.
std::optional<std::string> foreign_git_data(const GitFolders& folders, const HostFacts& facts);

}  // namespace cordon
