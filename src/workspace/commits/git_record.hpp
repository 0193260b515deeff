#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/scratch.hpp"

// The folder that holds all that is needed to bring a command's commits back:
//
//   git/     the private git folder, which the command writes
//   base/    its data as they were before the command started
//   held/    links to the host's objects, for each repository in git/
//   record   which checkouts the command had; written last
//
// While --git write lasts, it is GIT_FOLDER/cordon/cordon-RANDOM. Its notes are read from its proof
// (see below), and those of a copy from the folder itself:
//
//   record   as above
//   known    the repositories that the workspace had, each ended by NUL
//   masked   where the command found something else than the host has, in the same form
namespace cordon {

inline constexpr const char *kPrivateGit = "git", *kBaseGit = "base", *kHeldObjects = "held";
inline constexpr const char* kKnownRepositories = "known";
inline constexpr const char* kMaskedPaths = "masked";
// Where the command has a whole copy of the git folder instead of git/, these link to both.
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
// Returns nothing if there is no record, and refuses one that is damaged.
std::optional<GitRecord> read_git_record(const std::string& folder);
// Copies that note from one folder of notes to another.
void copy_masked_paths(const std::string& from, const std::string& to);

// A command can make a repository, and in it a folder that looks like the work of a killed run. So
// each real one has a proof: a folder in the scratch root, which no sandbox sees. It says where the
// work is, and holds the notes, which decide what the host does with it. This returns its path.
std::string proof_of(const std::string& work);

void make_proof(const ClaimedFolder& work);
// Tells whether this user's Cordon made the open folder.
bool is_proven(const Fd& work);

}  // namespace cordon
