#pragma once

#include <string>
#include <string_view>

#include "workspace/copy/copy.hpp"

// The commits that --changes keeps. man 5 cordon-changes has the format.
namespace cordon {

inline constexpr const char* kChangesCommits = "commits";
// Starts the name of each private git folder's place among a copy's layers.
inline constexpr std::string_view kGitInCopy = "git-";

// Adds to the changes what the command has committed in the copy: in its private git folders, and
// in those of `git_folders` that it created. Returns the rest of `git_folders`.
Paths keep_commits(const TreeCopy& copy, Paths git_folders, const std::string& workspace,
                   const std::string& changes);

// Says which refs `cordon apply` would move.
void name_kept_commits(const std::string& changes);

// Brings them back as --git write does.
void apply_kept_commits(const std::string& changes, const std::string& workspace);

}  // namespace cordon
