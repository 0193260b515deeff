#pragma once

#include <string>
#include <vector>

#include "workspace/changes/changes.hpp"

// Picks some of the changes, and says what a review of them would otherwise miss.
namespace cordon {

// Makes the user's paths relative to the workspace, with "" for that itself. They start at the
// current folder if that is in `workspace`. It refuses one at which nothing has changed.
Paths paths_to_select(const Strings& words, const Changes& changes, const std::string& workspace,
                      const std::string& current_folder);

// Returns the changes at and beneath `paths`, and the new folders that those need.
std::vector<Change> changes_within(const Changes& changes, const Paths& paths);

// Returns those of `ignored` that none of `paths` names outright, as itself or as a part of it.
Paths without_named(Paths ignored, const Paths& paths);

// Each of these returns a phrase for one line, or "" if there is nothing to say.
std::string describe_ignored(const std::vector<Change>& changes, const Paths& ignored);
std::string describe_what_no_patch_shows(const std::vector<Change>& changes, const Paths& ignored);

}  // namespace cordon
