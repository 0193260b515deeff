#pragma once

#include <sys/stat.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "policy/policy.hpp"
#include "workspace/git/plumbing.hpp"

// The part of a git folder that is only data: objects, refs and indexes. Git can be run on a copy
// of that part, whoever wrote the folder.
namespace cordon {

// Git keeps one of these in a checkout's folder while an operation is unfinished.
struct GitOperation {
  const char *file, *name;
};
inline constexpr std::array<GitOperation, 6> kGitOperations{{{"rebase-merge", "rebase"},
                                                             {"rebase-apply", "rebase or git am"},
                                                             {"MERGE_HEAD", "merge"},
                                                             {"CHERRY_PICK_HEAD", "cherry-pick"},
                                                             {"REVERT_HEAD", "revert"},
                                                             {"sequencer", "series of picks"}}};

// Ends the name of a file that is copied only to be compared, so that git does not read it.
inline constexpr std::string_view kInert = ".inert";

// Paths are relative to `top`, which is itself the repository "".
struct GitData {
  struct Repository {
    Strings checkouts;  // the folders with a HEAD: its own, then its linked worktrees'
    Strings files;      // those of its submodules are not among them
  };
  std::string top;
  std::map<std::string, Repository> repositories;
};

struct GitDataOptions {
  bool may_link = false;  // `from` will not change any more, so the two can share their files
  std::optional<Identity> owner;
  std::string original;  // a git folder that `from` is a whole copy of; its objects are left out
};
// Fills the new folder `to`. Only regular files are copied, and only those with known names.
GitData copy_git_data(const std::string& from, const std::string& to,
                      const GitDataOptions& options);

// Reads the storage format of a repository in such a copy.
inline GitFormat format_of_data(const std::string& repository) {
  return GitFormat::read(concat(repository, "/config", kInert));
}

// Tells whether a repository has the same files in both. With `but_index`, only history counts.
bool has_same_data(const GitData& one, const GitData& other, const std::string& repository,
                   bool but_index = false);

// Tells whether a path in a folder of objects names a loose one.
bool is_loose_object(std::string_view path);

// Makes a folder and those above it, each for `owner`.
void make_folders_for(const std::optional<Identity>& owner, const std::string& path);
// Copies an open file to a new one. It keeps the time, by which git judges an index.
void copy_with_time(int from, const std::string& to, const std::optional<Identity>& owner = {});
// Opens a folder, unless a symlink is on the way to it.
Fd open_real_folder(const std::string& path);
// Makes a copy of an open file appear whole at `to`, which may be on another disk. Without
// `keeps_mode`, it has the mode of any new file.
void put_in_place(int from, const std::string& to, bool keeps_mode = false);
// Git trusts a file's status only if the file is older than the index. Where it has rewritten an
// index without seeing the working tree, that has to get its former time back.
void restore_time(const std::string& index, const struct stat& former);

}  // namespace cordon
