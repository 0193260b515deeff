#include "host/git/leftovers.hpp"

#include <sys/file.h>

#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "host/git/facts.hpp"

namespace cordon {
namespace {

Fd open_works(const std::string& git_folder) {
  return Fd(open(join_path(git_folder, kGitWorks).c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

void recover_from(Fd works, const std::string& git_folder, const std::string& workspace) {
  if (!works) return;
  // It is locked while commits are on their way, and this run should see them.
  bool is_needed = flock(works.get(), LOCK_SH | LOCK_NB) < 0;
  works.reset();
  sweep_abandoned(join_path(git_folder, kGitWorks), [&](const auto&) { is_needed = true; });
  if (!is_needed) return;
  std::signal(SIGCHLD, SIG_DFL);
  spawn(commit_returner(workspace)).wait();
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

void recover_commits(const std::string& workspace) {
  std::string git_folder = join_path(workspace, ".git");
  Fd works = open_works(git_folder);
  if (!works && errno == ENOTDIR) {  // as in a linked worktree
    Resolver resolver;
    const auto folders = find_git_folders(resolver, workspace);
    if (folders) works = open_works(git_folder = folders->common.real);
  }
  recover_from(std::move(works), git_folder, workspace);
}

void recover_nested_commits(const GitFacts& git, const std::string& workspace) {
  const std::string own = join_path(workspace, ".git");
  for (const auto& [folder, entries] : git.contents) {
    if (folder != own && is_within(folder, workspace))
      recover_from(open_works(folder), folder, workspace);
  }
}

}  // namespace cordon
