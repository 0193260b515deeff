#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/caller.hpp"
#include "host/git_index.hpp"
#include "host/resolver.hpp"

// What a sandbox must know about a repository, read from its files: git itself is not run.
namespace cordon {

struct GitFacts {
  std::vector<HostPath> folders;    // git data: the workspace's own, and its submodules'
  std::vector<HostPath> controls;   // what makes git run code: config, hooks, .git
                                    // files, the empty folders of submodules
  Strings absent_controls;          // the same, where there is none yet
  std::vector<Link> links;          // on the way to git data, wherever they lead
  std::vector<Checkout> checkouts;  // whose indexes were read
  Strings bystanders;  // working trees that are guarded though no repository names them
  std::map<std::string, std::string> cleaned;  // config files with credentials, and their stand-ins
};

// The top of the working tree around `folder`.
std::optional<std::string> find_working_tree(Resolver& resolver, std::string folder);

struct GitFolders {
  HostPath own;     // holds HEAD and the index
  HostPath common;  // holds objects and config; differs in a linked worktree
};
// Follows a .git file out of `tree` only to a git folder that points back.
std::optional<GitFolders> find_git_folders(Resolver& resolver, const std::string& tree);

GitFacts inspect_git(Resolver& resolver, const std::string& workspace);

// user.name and user.email as the host's git sees them in the workspace.
std::map<std::string, std::string> git_identity(const Caller& caller, const std::string& workspace);

}  // namespace cordon
