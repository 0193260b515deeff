#pragma once

#include <optional>
#include <string>
#include <vector>

// The folder that holds all that is needed to bring a command's commits back:
//
//   git/     the private git folder, which the command writes
//   base/    its data as they were before the command started
//   held/    links to the host's objects, for each repository in git/
//   known    the repositories that the workspace had, each ended by NUL
//   record   which checkouts the command had; written last
//
// While --git write lasts, it is GIT_FOLDER/cordon/cordon-RANDOM. A workspace may come with one
// that anybody wrote, so nothing in it leads a write out of GIT_FOLDER.
namespace cordon {

inline constexpr const char *kPrivateGit = "git", *kBaseGit = "base", *kHeldObjects = "held";
inline constexpr const char* kKnownRepositories = "known";
// Where the command has a whole copy of the git folder instead of git/, symlinks to both.
inline constexpr const char *kWholeCopy = "whole-copy", *kOriginalGit = "original";

struct GitRecord {
  struct Checkout {
    std::string inside, on_host;  // its folder, relative to git/ and to the host's git folder
    std::string tree;             // relative to the workspace
  };
  std::string workspace;
  std::vector<Checkout> checkouts;
};

void write_git_record(const std::string& folder, const GitRecord& record);
// Nothing if there is none. Refuses one that is damaged.
std::optional<GitRecord> read_git_record(const std::string& folder);
// The record goes first, so that half of a folder is never taken for the command's work.
void remove_recorded_folder(const std::string& folder);

}  // namespace cordon
