#pragma once

#include <memory>
#include <optional>
#include <string>

#include "host/facts.hpp"
#include "workspace/folder_history.hpp"
#include "workspace/git/repository.hpp"
#include "workspace/tree.hpp"

namespace cordon::verify {

// The files that are verified: the working tree or a commit, without what git ignores.
struct SourceTree {
  std::string workspace;
  Tree tree;       // with digests; its top is not the workspace for a commit
  Paths left_out;  // in the top folder, and not to be in a copy
  // Folders of installed dependencies, which are not in `tree`: by their path, where each is.
  TextByPath installed;
  std::optional<std::string> main_checkout;  // of a linked worktree
  Paths unwanted;                            // left out whether or not they exist
  std::shared_ptr<FolderHistory> history;    // of a working tree, since it was read

  // Returns where a command finds `path`, if that is, or is in, an installed dependency. What the
  // tree brings along is not one.
  std::optional<std::string> find_installed(const std::string& path) const;
  bool has_build_output() const;
};

// Reads the working tree, or checks `commit` out into the new `folder`. It leaves out `unwanted`.
// Throws ObjectsMissing if a partial clone lacks a file of the commit.
SourceTree read_source_tree(const HostFacts& facts, Repository& repository,
                            const std::optional<std::string>& commit, const std::string& folder,
                            const Paths& unwanted);

// Recognizes output that tools trust by its time stamp, even if it is tracked or is a symlink.
bool is_stale_output(const std::string& top, const std::string& path);

// A virtualenv holds its own path, so it is shown where it is. Others are shown in the workspace.
bool is_virtualenv(const std::string& folder);

}  // namespace cordon::verify
