#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/caller.hpp"
#include "host/git/contents.hpp"
#include "host/git/obeyed.hpp"

// What a sandbox must know about a repository, read from its files: git itself is not run.
namespace cordon {

class FolderScan;

struct GitFacts {
  std::vector<HostPath> folders;  // git data: of the workspace, and of each repository in it
  // What makes git run code: config, hooks, the programs that these name, .git files, and the
  // empty folders of submodules.
  std::vector<HostPath> controls;
  Strings absent_controls;  // the same, where there is none yet
  // Those of both that settings name.
  std::map<std::string, ObeyedPath::Kind> obeyed;
  std::vector<Link> links;          // on the way to git data, wherever they lead
  std::vector<Checkout> checkouts;  // whose indexes were read
  Strings submodules;               // the folders that those indexes name, checked out or not
  // What may be shown of each of `folders` that lies in no other.
  std::map<std::string, std::vector<GitEntry>> contents;
  // Files that hold more than may be shown, and the text to show instead.
  std::map<std::string, std::string> cleaned;

  std::shared_ptr<FolderScan> scan;  // of the workspace
  // Paths from the workspace, as in FolderScan::Found.
  Strings found_trees, found_bare, found_closed;
};

// A file in the git folder of a repository that a command made. Such a repository, deep in the
// workspace, is a build's output, and later commands may change or remove it.
inline constexpr const char* kMadeByCommand = "cordon-made";

GitFacts inspect_git(Resolver& resolver, const Caller& caller, const std::string& workspace);

// For a backend that shows git folders whole: adds each reflog with credentials to `cleaned`.
void clean_all_reflogs(GitFacts& facts);

}  // namespace cordon
