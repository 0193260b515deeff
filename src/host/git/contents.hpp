#pragma once

#include <functional>
#include <string>
#include <vector>

// What a command may see of a git folder. It is a list of what is allowed: git and its extensions
// keep tokens in many other files there.
namespace cordon {

struct GitEntry {
  std::string name;  // relative to the git folder; the folders on the way to it are implied
  enum Kind {
    kFolder,   // as on the host, with all that is in it
    kFile,     // as on the host
    kText,     // a file that holds `text`: the host's content without credentials
    kSymlink,  // to `text`
  } kind;
  std::string text;
  bool withholds = false;  // for kText: the host's file holds more, and may not be shown

  bool operator==(const GitEntry&) const = default;
};

// Includes the entries of linked worktrees and submodules, and follows no symlink. Of the reflogs
// it gives those of HEAD, the current branch and the stash, up to their last 256 KiB.
// `before_reading` is called with each folder whose names or files decide the answer.
std::vector<GitEntry> allowed_git_entries(
    const std::string& git_folder,
    const std::function<void(const std::string& folder)>& before_reading = {});

}  // namespace cordon
