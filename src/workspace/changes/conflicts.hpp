#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workspace/changes/changes.hpp"

namespace cordon {

// What is at a change's path in the workspace.
struct PathStatus {
  std::optional<struct stat> status;
  bool is_applied = false;
  bool is_in_read_only_folder = false;  // its folder is the caller's, who has taken u+w from it
};

// One for each change. Refuses if any is in conflict with the workspace. `resumes` says that an
// earlier apply of them stopped half-way, so that a path may be as that left it.
std::vector<PathStatus> check_for_conflicts(const Changes& changes, const std::string& workspace,
                                            bool resumes);
// Refuses if a file has been touched since the survey.
void check_still_unchanged(const Changes& changes, const std::string& workspace,
                           const std::vector<PathStatus>& statuses);

}  // namespace cordon
