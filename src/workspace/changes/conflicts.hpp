#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/git/facts.hpp"
#include "workspace/changes/changes.hpp"

namespace cordon {

// Describes what is at a change's path in the workspace.
struct PathStatus {
  std::optional<struct stat> status;
  bool is_applied = false;
  bool is_in_read_only_folder = false;  // its folder is the caller's, who has taken u+w from it
};

// Returns a status for each change, and refuses if any is in conflict with the workspace. `resumes`
// says that an earlier apply stopped half-way, so that a path may be as that left it. Those in
// `applied` are done, unless they have been put back since.
std::vector<PathStatus> check_for_conflicts(const Changes& changes, const std::string& workspace,
                                            bool resumes, const Paths& applied);
// Refuses if a file has been touched since the survey.
void check_still_unchanged(const Changes& changes, const std::string& workspace,
                           const std::vector<PathStatus>& statuses);

struct HarmlessChanges {
  Changes changes;
  Strings notices;  // one for each path that stays as it is
};

// Takes out the changes to what the host's git obeys, or to the way there. The command's version of
// each such file or folder becomes a new NAME.made-in-sandbox.
HarmlessChanges set_obeyed_aside(const Changes& changes, const std::string& workspace,
                                 const GitFacts& git);

}  // namespace cordon
