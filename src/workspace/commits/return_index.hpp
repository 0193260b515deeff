#pragma once

#include <map>
#include <string>

#include "workspace/git/plumbing.hpp"

// A command's index never comes back as a file. What it staged is staged again in the host's own
// index, so no extension, mark or forged file status of the command's can hide an edit.
namespace cordon {

struct Staged {
  Strings entries;          // "MODE OBJECT STAGE"; several while the path has a conflict
  bool is_intent = false;   // as after `git add -N`
  bool is_skipped = false;  // outside a sparse checkout

  bool has_content_of(const Staged& other) const {
    return entries == other.entries && is_intent == other.is_intent;
  }
};
using Index = std::map<std::string, Staged>;

// Throws GitFailed for one that git cannot read.
Index read_index(const GitPlumbing& git);

struct IndexChange {
  Staged before, after;
};
using IndexChanges = std::map<std::string, IndexChange>;
IndexChanges compare_indexes(const Index& before, const Index& after);
// Returns the names of the blobs that the changes need.
Strings staged_blobs(const IndexChanges& changes);
// Returns the paths that become submodules.
Strings new_submodules(const IndexChanges& changes);

// Applies each change whose path the host has not staged anew, and returns the paths of the others.
// The caller holds the index's lock. `git` is for the checkout's folder `git_folder`.
Strings return_index(const GitPlumbing& git, const std::string& git_folder, const std::string& tree,
                     const IndexChanges& changes);

}  // namespace cordon
