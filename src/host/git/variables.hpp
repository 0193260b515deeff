#pragma once

#include <optional>
#include <string>

#include "host/facts.hpp"

// The caller's variables that tell git where a repository's parts are.
namespace cordon {

struct NamedGit {
  HostPath own;
  std::string tree;
  bool is_tree_named;  // if not, git takes any current folder for the tree
};
// Returns what GIT_DIR selects for a tree in the workspace. Git sets that variable for its hooks,
// so it counts only where it differs from what git would find without it.
std::optional<NamedGit> git_named_by_variables(Resolver& resolver, const Caller& caller,
                                               const std::string& workspace);

// Adds a grant to read the git folder that the caller has named for this workspace.
void grant_named_git(Resolver& resolver, const Caller& caller, Policy& policy);

// Gives the command those of the variables that are about its workspace.
void pass_git_variables(const Policy& policy, Resolver& resolver, HostFacts& facts);

}  // namespace cordon
