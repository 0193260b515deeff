#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/caller.hpp"
#include "host/git/configured_paths.hpp"
#include "host/git/contents.hpp"

// What a sandbox must know about a repository, read from its files: git itself is not run.
namespace cordon {

class FolderScan;

struct GitFacts {
  std::vector<HostPath> folders;  // git data: of the workspace, and of each repository in it
  // The control paths, whose content can make git run code: config files, hooks, the programs that
  // settings name, .git files, and the empty folders of submodules.
  std::vector<HostPath> controls;
  Strings absent_controls;  // control paths that do not exist yet
  // The control paths, present or absent, that git finds through its settings.
  std::map<std::string, ConfiguredPath::Kind> configured;
  std::vector<Link> links;          // the symlinks on the way to git data
  std::vector<Checkout> checkouts;  // those whose git folders are in `folders`
  Strings submodules;               // the folders that the indexes name, checked out or not
  // What the command may see of each of `folders`, except those that lie inside another.
  std::map<std::string, std::vector<GitEntry>> contents;
  // Files that hold more than may be shown, and the text to show instead.
  std::map<std::string, std::string> cleaned;
  Strings trees;           // the working trees, whether or not their git folders are in `folders`
  bool is_in_use = false;  // the host's git would find a repository in or around the workspace
  // The git folders that those trees lead to and that only a grant shows, as in `contents`.
  std::map<std::string, std::vector<GitEntry>> granted;
  std::vector<Link> granted_links;      // on git's way to what is granted
  std::optional<HostPath> named_index;  // of GIT_INDEX_FILE

  std::shared_ptr<FolderScan> scan;  // of the workspace
  // These are relative to the workspace, as in FolderScan::Found.
  Strings found_trees, found_bare, found_closed;
};

// This file in a git folder marks a repository that a command made. Such a repository, deep in the
// workspace, is a build's output, and later commands may change or remove it.
inline constexpr const char* kMadeByCommand = "cordon-made";
// This one marks a repository that a command made at the top of its workspace.
// Later runs guard it as the user's, but do not trust its index.
inline constexpr const char* kBegunByCommand = "cordon-begun";

// A git folder that is among the `writable` grants counts as the workspace's if a tree names it.
GitFacts inspect_git(Resolver& resolver, const Caller& caller, const std::string& workspace,
                     const std::vector<Grant>& writable = {});

// Adds each reflog with credentials to `cleaned`, for a backend that shows git folders whole.
void clean_all_reflogs(GitFacts& facts);

}  // namespace cordon
