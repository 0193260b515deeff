#include "workspace/commits/git_return.hpp"

#include <grp.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "base/file.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
#include "host/caller.hpp"
#include "host/git/commit_recovery.hpp"
#include "workspace/commits/git_record.hpp"
#include "workspace/commits/return_repository.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/git/plumbing.hpp"
#include "workspace/interruption.hpp"
#include "workspace/locks.hpp"
#include "workspace/system.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

// One run's commits come back at a time, and a new run waits for them.
Fd lock_work_folders(const std::string& works) {
  Fd folder(open(works.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  lock_folder(folder, /*patience_ms=*/60'000);
  return folder;
}

// Tells whether a repository that the command made has commits that it did not just fetch.
bool has_own_commits(const GitWork& work, const std::string& name, const std::string& scratch) {
  const std::string folder = path_in(work.left.top, name);
  const GitPlumbing git(format_of_data(folder), scratch, work.record.workspace);
  for (const auto& file : list_folder(folder + "/objects/pack")) {
    if (file.ends_with(".pack"))
      git.attempt({"index-pack", concat(folder, "/objects/pack/", file)});
  }
  if (const auto shallow = read_if_regular(folder + "/shallow"))
    create_file(scratch + "/shallow", 0600, *shallow);
  const Captured found = git.with_objects(folder + "/objects")
                             .in(folder)
                             .attempt({"rev-list", "-n1", "--all", "--not", "--remotes", "--tags"});
  const bool has_loose_objects = list_folder(folder + "/objects").size() > 1;
  return found.status != 0 || !found.out.empty() || has_loose_objects;
}

std::string place_for_kept(const std::string& git_folder, const std::string& folder) {
  const std::string kept = git_folder + "/cordon-kept";
  if (read_link(kept)) throw SystemError(concat("write ", quote(kept)), ELOOP);
  make_folders(kept, 0777);
  return path_in(kept, base_name(folder).substr(7));
}

// What the host's repository could not take becomes one of its own, with nothing in it but data.
void set_aside(const GitWork& work, const Strings& names) {
  const std::string kept = place_for_kept(work.host, work.folder);
  for (const auto& name : names) {
    const std::string repository = path_in(work.left.top, name);
    // With a config, git can fetch from it.
    remove_tree(repository + "/config");
    create_file(repository + "/config", 0644,
                format_of_data(repository).config() + "[core]\nbare = true\n");
    if (!work.base.repositories.contains(name)) continue;
    make_folders(repository + "/objects/info");
    create_file(repository + "/objects/info/alternates", 0644,
                path_in(work.host, name) + "/objects\n");
  }
  remove_tree(kept);
  make_folders(kept, 0777);
  TreeCursor left(work.left.top);
  for (const Entry& entry : scan_tree(work.left.top, {}).entries) {
    if (entry.is_folder()) make_folders(path_in(kept, entry.path), 0777);
    if (entry.is_file()) put_in_place(left.open(entry.path).get(), path_in(kept, entry.path));
  }
  for (const auto& name : names) {
    say(concat(work.base.repositories.contains(name)
                   ? "the host cannot take some of the command's objects, which are"
                   : "the commits of a submodule that the command added are",
               " kept in the repository ", quote(path_in(kept, name))));
  }
}

// Returns nothing if the command never started, or its work has come back.
std::optional<GitWork> read_notes(const Fd& lock) {
  const std::string folder = path_of(lock.get()), proof = proof_of(folder);
  auto record = path_exists("record", lock.get()) ? read_git_record(proof) : std::nullopt;
  if (!record) return std::nullopt;
  GitWork work{folder, std::string(parent_path(parent_path(folder))), std::move(*record),
               read_if_regular(path_in(proof, kKnownRepositories))};
  const std::string masked = read_if_regular(path_in(proof, kMaskedPaths)).value_or("");
  for (const auto path : split(masked, '\0')) work.masked.emplace(path);
  return work;
}

// It is reached through descriptors, since another run's command may be able to write the
// repository, and so to put a symlink in its place.
GitData copy_out(const Fd& lock, const char* name, const std::string& scratch) {
  // The command may have closed it. A failure shows when it is opened.
  if (faccessat(lock.get(), name, R_OK | X_OK, 0) < 0) {
    [[maybe_unused]] const int result = fchmodat(lock.get(), name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
  }
  check(fchdir(open_file(name, O_DIRECTORY | O_NOFOLLOW, 0, lock.get()).get()), "enter", name);
  return copy_git_data(".", path_in(scratch, name), {.may_link = true});
}

void bring_back(const Fd& lock, GitWork& work) {
  // The host's git takes its config from here, so no command may reach it.
  const ScratchFolder private_folder;
  const std::string& scratch = private_folder.path();
  work.base = copy_out(lock, kBaseGit, scratch);
  work.left = copy_out(lock, kPrivateGit, scratch);
  Strings not_taken;
  size_t number = 0;
  for (const auto& [name, repository] : work.left.repositories) {
    if (has_same_data(work.base, work.left, name)) continue;
    const std::string own_scratch = concat(scratch, "/", number++);
    const bool is_known =
        work.base.repositories.contains(name) && path_exists(path_in(work.host, name) + "/HEAD");
    if (is_known ? !return_repository(work, name, own_scratch)
                 : has_own_commits(work, name, own_scratch)) {
      not_taken.push_back(name);
    }
  }
  if (!not_taken.empty()) set_aside(work, not_taken);
}

// A full disk passes. Any other failure is tried once more, and then holds up no later run.
void note_failure(const Fd& lock, const std::exception& error) try {
  const std::string folder = path_of(lock.get());
  const std::string cause = concat("the command's commits have not come back: ", error.what());
  const auto* failed_call = dynamic_cast<const SystemError*>(&error);
  const bool lacks_room =
      failed_call && (failed_call->code() == ENOSPC || failed_call->code() == EDQUOT);
  if (lacks_room || !path_exists("failed", lock.get())) {
    say(concat(cause, "; they are in ", quote(folder), ", and the next run here tries again"));
    if (!lacks_room) open_file("failed", O_WRONLY | O_CREAT | O_EXCL, 0644, lock.get());
    return;
  }
  const std::string kept = place_for_kept(std::string(parent_path(parent_path(folder))), folder);
  remove_tree("failed", lock.get());
  check(rename(folder.c_str(), kept.c_str()), "write", kept);
  say(concat(cause, "; to try once more, run: mkdir -p ", shell_quote(parent_path(folder)),
             " && mv ", shell_quote(kept), " ", shell_quote(folder), " && cordon run -- true"));
} catch (const SystemError& second) {
  say(second.what());
}

// The work goes on whatever happens to the caller and its terminal.
void confine_to_owner(const struct stat& folder) {
  setsid();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  // These hold for each process. A small pack or index can unfold into a great deal.
  constexpr rlimit kProcessorSeconds{600, 600}, kMemory{rlim_t{2} << 30, rlim_t{2} << 30};
  setrlimit(RLIMIT_CPU, &kProcessorSeconds);
  setrlimit(RLIMIT_DATA, &kMemory);
  if (geteuid() != 0 || folder.st_uid == 0) return;
  check(setgroups(1, &folder.st_gid), "become the repository's owner");
  check(setgid(folder.st_gid), "become the repository's owner");
  check(setuid(folder.st_uid), "become the repository's owner");
}

bool work_as_child(const Fd& lock, const std::string& workspace, bool was_killed) {
  const std::string folder = path_of(lock.get());
  const std::string works(parent_path(folder)), proof = proof_of(folder);
  bool is_done = true;
  try {
    auto work = read_notes(lock);
    take_no_git_from(workspace);
    confine_to_owner(status_of(lock.get()));
    const Fd turn = lock_work_folders(works);
    if (work) {
      work->was_killed = was_killed;
      bring_back(lock, *work);
    }
    // The record goes first, so that half of a folder is never taken for the command's work.
    remove_tree("record", lock.get());
    remove_tree(folder);
    remove_leftover(proof);
  } catch (const std::exception& error) {
    note_failure(lock, error);
    is_done = false;
  }
  rmdir(works.c_str());  // while it is there, each run looks into it
  return is_done;
}

}  // namespace

std::optional<Identity> owner_of_files_in(const HostPath& git_folder) {
  const bool is_lent =
      git_folder.owner != Identity{geteuid(), getegid()} && current_caller().is_root;
  return is_lent ? std::optional(git_folder.owner) : std::nullopt;
}

ClaimedFolder claim_git_work(const HostPath& git_folder) {
  const std::string works = path_in(git_folder.real, kGitWorks);
  const auto owner = owner_of_files_in(git_folder);
  for (int attempts = 1;; ++attempts) {
    if (mkdir(works.c_str(), 0700) == 0) {
      give_to(owner, works);
      // In a repository that a group shares, each member's runs need it.
      check(fchmodat(AT_FDCWD, works.c_str(), git_folder.mode & 07777, AT_SYMLINK_NOFOLLOW),
            "set the mode of", works);
    } else if (errno != EEXIST || read_link(works)) {
      throw_errno("make the folder", works);
    }
    try {
      ClaimedFolder folder = claim_folder(works);
      make_proof(folder);
      give_to(owner, folder.path);
      return folder;
    } catch (const SystemError& error) {
      // Another run that ends removes it while it is empty.
      if (error.code() != ENOENT || attempts == 100) throw;
    }
  }
}

bool return_git_work(const Fd& lock, const std::string& workspace, bool was_killed) {
  if (status_of(lock.get()).st_nlink == 0) return true;
  const std::string folder = path_of(lock.get());
  if (!is_proven(lock)) {
    // An empty one is of a run that was killed before it made the proof.
    if (rmdir(folder.c_str()) == 0) return true;
    say(concat(quote(folder), " is left alone, since nothing shows that a run of yours made it; ",
               "remove it, unless you miss commits that its git/objects may hold"));
    return false;
  }
  Pipe alive = make_pipe();
  Process child = Process::fork("start a process",
                                [&] { _exit(work_as_child(lock, workspace, was_killed) ? 0 : 1); });
  alive.write.reset();
  try {
    const Interruptible waiting(kGraceMs);
    while (!readable_within(alive.read.get(), /*patience_ms=*/20)) stop_if_asked();
  } catch (const Interrupted&) {
    say("the command's commits go on coming back in the background");
    child.detach();
    return true;
  }
  if (child.wait() != 0) return false;
  remove_leftover(proof_of(folder));  // a child that became another user could not
  return true;
}

void return_abandoned_git_work(const std::string& git_folder, const std::string& workspace) {
  const std::string works = path_in(git_folder, kGitWorks);
  if (read_link(works)) return;
  // The sweep's own lock is inherited by the process that does the work.
  sweep_abandoned(works, [&](const std::string& folder) {
    return_git_work(open_file(folder, O_DIRECTORY | O_NOFOLLOW), workspace, /*was_killed=*/true);
  });
  lock_work_folders(works);
  rmdir(works.c_str());
}

}  // namespace cordon
