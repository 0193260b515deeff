#pragma once

#include <string>

#include "workspace/commits/git_data.hpp"
#include "workspace/commits/git_record.hpp"
#include "workspace/tree.hpp"

namespace cordon {

// One run's work in one git folder.
struct GitWork {
  std::string folder;  // as git_record.hpp describes it
  std::string host;    // the real git folder
  GitRecord record;
  std::optional<std::string> known;  // the note of that name
  Paths masked;                      // relative to the workspace
  bool was_killed = false;  // so nothing may have sanitized the repositories that the command made
  GitData base, left;       // copies, made by copy_git_data()
};

// Refuses a repository in which git's writes would follow a symlink or a pointer to some other
// place. `checkout` is the repository's own folder or a linked worktree's.
void refuse_redirected_git(const std::string& repository, const std::string& checkout);

// Brings back what the command did in one of the work's repositories, and tells the user of
// anything that did not take its place. It can be done again after a kill. Returns false if the
// work has commits that the host could not take. `scratch` does not exist yet.
bool return_repository(const GitWork& work, const std::string& name, const std::string& scratch);

}  // namespace cordon
