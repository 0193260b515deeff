#pragma once

#include <optional>
#include <string>

#include "host/git/index.hpp"
#include "host/resolver.hpp"

// How git finds its way from a working tree to its data.
namespace cordon {

bool is_working_tree(Resolver& resolver, const std::string& folder);
// Returns the top of the working tree around `folder`.
std::optional<std::string> find_working_tree(Resolver& resolver, std::string folder);

struct GitFolders {
  HostPath own;     // holds HEAD and the index
  HostPath common;  // holds objects and config; differs in a linked worktree
};
// Follows a .git file out of `tree` only to a git folder that points back.
std::optional<GitFolders> find_git_folders(Resolver& resolver, const std::string& tree);

// Says where a tree's .git leads, if anywhere, whether or not that points back.
const HostPath* git_folder_named_by(Resolver& resolver, const std::string& tree);
// Returns the folder that `own`'s commondir names, else `own`.
const HostPath& common_folder_of(Resolver& resolver, const HostPath& own);
// Returns the working tree that a submodule's git folder names, or "" if it names none.
std::string tree_of(Resolver& resolver, const std::string& folder);
bool is_git_folder(Resolver& resolver, const std::string& folder);

Checkout checkout_of(Resolver& resolver, const std::string& tree, const HostPath& own);
// Finds the index that the host's git would use for the tree, even if nothing points back.
std::optional<Checkout> checkout_at(Resolver& resolver, const std::string& tree);

}  // namespace cordon
