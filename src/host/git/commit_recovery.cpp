#include "host/git/commit_recovery.hpp"

#include <sys/file.h>

#include <csignal>
#include <cstdlib>
#include <set>

#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "host/git/facts.hpp"

namespace cordon {
namespace {

bool has_commits_to_recover(const std::string& git_folder) {
  Fd works(open(join_path(git_folder, kGitWorks).c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!works) return false;
  // It is locked while commits are on their way, and this run should see them.
  bool is_needed = flock(works.get(), LOCK_SH | LOCK_NB) < 0;
  works.reset();
  sweep_abandoned(join_path(git_folder, kGitWorks), [&](const auto&) { is_needed = true; });
  return is_needed;
}

}  // namespace

HostCommand commit_returner(const std::string& workspace) {
  const char* search_path = std::getenv("PATH");
#ifdef __APPLE__
  const std::string helper = own_program();
#else
  const std::string helper = libexec_program("cordon-helper");
#endif
  Strings environment{concat("PATH=", search_path ? search_path : "")};
  if (const char* home = std::getenv("HOME")) environment.push_back(concat("HOME=", home));
  return {.arguments = {helper, kReturnCommits, workspace},
          .environment = std::move(environment),
          .descriptors = {{STDERR_FILENO, STDERR_FILENO}},
          .own_session = true};
}

bool recover_commits(const GitFacts& git, const std::string& workspace) {
  std::set<std::string> folders{join_path(workspace, ".git")};
  for (const HostPath& folder : git.folders) folders.insert(folder.real);
  for (const auto& [folder, entries] : git.contents) folders.insert(folder);
  if (std::ranges::none_of(folders, has_commits_to_recover)) return false;
  std::signal(SIGCHLD, SIG_DFL);
  spawn(commit_returner(workspace)).wait();
  return true;
}

}  // namespace cordon
