#include <sys/statvfs.h>

#include <climits>
#include <cstdio>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/units.hpp"
#include "host/git/sanitizer.hpp"
#include "workspace/changes/changes.hpp"
#include "workspace/changes/conflicts.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/interruption.hpp"
#include "workspace/locks.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

// Permissions that the command left alone stay as they are now.
mode_t permissions_for(const Change& change, const PathStatus& found) {
  if (!found.status || (found.status->st_mode & S_IFMT) != (change.after.mode & S_IFMT))
    return change.after.mode & ACCESSPERMS;
  const mode_t changed = change.before.mode ^ change.after.mode;
  return ((found.status->st_mode & ~changed) | (change.after.mode & changed)) & ACCESSPERMS;
}

// The list has a byte for each change, so one that is cut short or forged names no other folder.
constexpr char kOpened = '1';

// Gives or takes u+w. Anything but a folder is left alone.
void set_writable(TreeCursor& tree, std::string_view folder, bool writable) {
  const auto status = tree.status(folder);
  if (!status || !S_ISDIR(status->st_mode) || ((status->st_mode & S_IWUSR) != 0) == writable)
    return;
  check(fchmodat(tree.folder(folder_of(folder)), std::string(base_name(folder)).c_str(),
                 (status->st_mode & ALLPERMS) ^ S_IWUSR, AT_SYMLINK_NOFOLLOW),
        "set the mode of", folder);
}

// While an apply works, it keeps a marker and a list of the read-only folders that it has opened in
// the workspace. By those, the next apply finishes the work of one that was killed.
class ApplyNotes {
 public:
  // They lie in `folder` or above it, and their names start with `prefix`.
  ApplyNotes(const Changes& changes, const std::string& workspace, std::string_view folder,
             const std::string& prefix)
      : changes_(changes),
        workspace_(workspace),
        marker_(prefix + "unfinished"),
        opened_(prefix + "opened") {
    // The outermost writable folder is best, since the changes may close any but the top.
    TreeCursor tree(workspace);
    for (;; folder = folder_of(folder)) {
      resumes_ = tree.status(path_in(folder, marker_)).has_value();
      if (resumes_ || faccessat(tree.folder(folder), ".", W_OK, 0) == 0) folder_ = folder;
      if (resumes_ || folder.empty()) return;
    }
  }

  // Tells whether an earlier apply stopped half-way.
  bool resumes() const { return resumes_; }

  // Makes the marker, and opens each closed folder in which a name has to change.
  void begin(const std::vector<PathStatus>& statuses) const {
    if (!resumes_) create(marker_);
    std::string list;
    for (const PathStatus& found : statuses) list += found.is_in_read_only_folder ? kOpened : '0';
    if (!contains(list, kOpened)) return;
    write_all(create(opened_).get(), list);
    TreeCursor tree(workspace_);
    for (size_t i = 0; i < list.size(); ++i) {
      if (list[i] == kOpened) set_writable(tree, folder_of(changes_.list[i].path), true);
    }
  }

  // Closes those that this apply, or a killed one, has opened.
  void close_folders() const {
    TreeCursor tree(workspace_);
    const std::string path = path_in(folder_, opened_);
    if (!tree.status(path)) return;
    const std::string list = read_all(tree.open(path).get(), changes_.list.size());
    for (size_t i = 0; i < std::min(list.size(), changes_.list.size()); ++i) {
      const std::string_view folder = folder_of(changes_.list[i].path);
      if (list[i] == kOpened && !folder.empty()) set_writable(tree, folder, false);
    }
    remove(opened_);
  }

  void remove_marker() const { remove(marker_); }

 private:
  Fd create(const std::string& name) const {
    return open_file(name, O_WRONLY | O_CREAT | O_EXCL, 0600,
                     TreeCursor(workspace_).folder(folder_));
  }

  void remove(const std::string& name) const {
    TreeCursor tree(workspace_);
    const bool is_closed = !folder_.empty() && faccessat(tree.folder(folder_), ".", W_OK, 0) < 0;
    if (is_closed) set_writable(tree, folder_, true);
    remove_tree(name, tree.folder(folder_));
    if (is_closed) set_writable(tree, folder_, false);
  }

  const Changes& changes_;
  const std::string& workspace_;
  const std::string marker_, opened_;
  std::string folder_;
  bool resumes_ = false;
};

// First everything is checked, then each new file and folder is made under a spare name, and only
// then do names change. So neither a conflict nor a full disk leaves the tree half changed.
class Applier {
 public:
  Applier(KeptChanges& kept, const Changes& changes, const std::string& workspace)
      : kept_(kept), changes_(changes), list_(changes_.list), workspace_(workspace) {
    if (!lock_folder(lock_)) {
      throw Refusal("another cordon apply is at work in this workspace", "wait for it");
    }
    for (const Change& change : list_) {
      const Change* above = changes_.find(folder_of(change.path));
      const bool stays = !above || above->keeps_folder();
      anchors_.push_back(stays ? folder_of(change.path) : anchors_[above - list_.data()]);
    }
  }

  void apply() {
    const ApplyNotes notes(changes_, workspace_, first_anchor(), prefix_);
    if (notes.resumes()) {
      remove_drafts();
      notes.close_folders();
    }
    statuses_ =
        check_for_conflicts(changes_, workspace_, notes.resumes(), kept_.applied_in(workspace_));
    kept_.check_contents({&Change::after});
    refuse_if_too_large();
    plan_drafts();
    try {
      notes.begin(statuses_);
      write_drafts();
      check_still_unchanged(changes_, workspace_, statuses_);
      stop_if_asked();
      add_new_names();
    } catch (...) {
      tidy_up(notes, /*is_begun=*/notes.resumes());
      throw;
    }
    try {
      const Interruptible to_the_end(/*grace_ms=*/UINT32_MAX);
      change_old_names();
      notes.close_folders();
      set_folder_modes(notes.resumes());
      notes.remove_marker();
    } catch (const SystemError& error) {
      tidy_up(notes, /*is_begun=*/true);
      throw Refusal(concat("only a part was applied: ", error.what()),
                    "put that right, and apply again to finish");
    }
  }

 private:
  // Only a folder in which a name changes has to be writable.
  std::string_view first_anchor() const {
    const auto first = std::ranges::find_if_not(list_, std::mem_fn(&Change::keeps_folder));
    return first == list_.end() ? "" : anchors_[first - list_.begin()];
  }

  std::string spare_name(size_t index) const {
    return path_in(anchors_[index], concat(prefix_, index));
  }
  bool needs_draft(size_t index) const {
    return list_[index].after.has_content() && !statuses_[index].is_applied;
  }

  bool makes_folder(size_t index) const {
    const Change& change = list_[index];
    return S_ISDIR(change.after.mode) && !change.keeps_folder() && !statuses_[index].is_applied;
  }
  // Tells whether its draft has to be renamed. Any other comes with the folder that it is in.
  bool has_spare_name(size_t index) const { return drafts_[index] == spare_name(index); }

  void plan_drafts() {
    drafts_.resize(list_.size());
    for (size_t i = 0; i < list_.size(); ++i) {
      if (!needs_draft(i) && !makes_folder(i)) continue;
      const Change* above = changes_.find(folder_of(list_[i].path));
      drafts_[i] = above && makes_folder(above - list_.data())
                       ? path_in(drafts_[above - list_.data()], base_name(list_[i].path))
                       : spare_name(i);
    }
  }

  static void discard(TreeCursor& tree, const std::string& path) try {
    const NameInFolder place(tree, path);
    if (place.folder >= 0) remove_tree(place.name, place.folder);
  } catch (const SystemError&) {
    // The fault that led here is the one to tell.
  }

  void tidy_up(const ApplyNotes& notes, bool is_begun) const try {
    remove_drafts();
    notes.close_folders();
    if (!is_begun) notes.remove_marker();
  } catch (const SystemError&) {
    // The fault that led here is the one to tell.
  }

  void remove_drafts() const {
    TreeCursor tree(workspace_);
    for (size_t i = 0; i < list_.size(); ++i) discard(tree, spare_name(i));
  }

  // One content can stand for any number of files, such as the hard links that a command made.
  void refuse_if_too_large() const {
    uint64_t needed = 0;
    uint64_t distinct = 0;
    for (size_t i = 0; i < list_.size(); ++i) {
      if (needs_draft(i)) needed += stored_bytes(kept_.contents().at(list_[i].after.digest));
    }
    for (const auto& content : kept_.contents()) distinct += stored_bytes(content.second);
    struct statvfs disk {};
    if (fstatvfs(lock_.get(), &disk) < 0 || disk.f_blocks == 0) return;
    if (needed <= distinct + uint64_t{disk.f_bfree} * disk.f_frsize) return;
    throw Refusal(concat("nothing was applied, since the new files would take ",
                         format_size(needed >> 20 << 20), ", more than the disk has free"),
                  "see what cordon diff shows, or make room");
  }

  // As in a run, what root makes in another user's workspace is that user's. Otherwise a file keeps
  // its owner and its group.
  void hand_over(const NameInFolder& place, const std::string& path,
                 const PathStatus& found) const {
    const bool is_root = geteuid() == 0;
    const bool is_lent = is_root && top_.st_uid != 0;
    if (!found.status && !is_lent) return;
    const bool stays = found.status && (!is_lent || found.status->st_uid == top_.st_uid);
    const struct stat& model = stays ? *found.status : top_;
    const int result = fchownat(place.folder, place.name.c_str(), is_root ? model.st_uid : -1,
                                model.st_gid, AT_SYMLINK_NOFOLLOW);
    // Only root can give a file to a group that it is not in.
    if (is_root && errno != EINVAL) check(result, "set the owner of", path);
  }

  void write_drafts() const {
    TreeCursor folders(workspace_);
    for (size_t i = 0; i < list_.size(); ++i) {
      if (!makes_folder(i)) continue;
      stop_if_asked();
      const NameInFolder draft(folders, drafts_[i]);
      const mode_t mode = (list_[i].after.mode & ACCESSPERMS) | S_IRWXU;
      check(mkdirat(draft.folder, draft.name.c_str(), mode), "make", list_[i].path);
      hand_over(draft, list_[i].path, {});
    }
    in_parallel(workspace_, list_.size(), [&](TreeCursor& tree, size_t i) {
      if (needs_draft(i)) write_draft(list_[i], statuses_[i], NameInFolder(tree, drafts_[i]));
    });
  }

  void write_draft(const Change& change, const PathStatus& found, const NameInFolder& draft) const {
    const Fd content = kept_.open_content(change.after.digest);
    if (S_ISLNK(change.after.mode)) {
      const std::string target = read_all(content.get(), PATH_MAX);
      check(symlinkat(target.c_str(), draft.folder, draft.name.c_str()), "make", change.path);
      return hand_over(draft, change.path, found);
    }
    const Fd file = open_file(draft.name, O_WRONLY | O_CREAT | O_EXCL, 0600, draft.folder);
    copy_content(content.get(), kept_.contents().at(change.after.digest), file.get());
    hand_over(draft, change.path, found);
    check(fchmod(file.get(), permissions_for(change, found)), "set the mode of", change.path);
  }

  void put_in_place(size_t index, TreeCursor& drafts, TreeCursor& tree) const {
    const NameInFolder draft(drafts, drafts_[index]);
    const NameInFolder place(tree, list_[index].path);
    check(renameat(draft.folder, draft.name.c_str(), place.folder, place.name.c_str()), "write",
          list_[index].path);
  }

  // A folder may need room for one more name. So these come first, while all can be taken back.
  void add_new_names() const {
    TreeCursor drafts(workspace_);
    TreeCursor tree(workspace_);
    const auto is_new = [&](size_t index) {
      return !statuses_[index].status && has_spare_name(index);
    };
    size_t next = 0;
    try {
      for (; next < list_.size(); ++next) {
        if (is_new(next)) put_in_place(next, drafts, tree);
      }
    } catch (const SystemError&) {
      while (next-- > 0) {
        if (is_new(next)) discard(tree, list_[next].path);
      }
      throw;
    }
  }

  void change_old_names() const {
    TreeCursor before(workspace_);
    for (size_t i = list_.size(); i-- > 0;) {
      if (!statuses_[i].is_applied && statuses_[i].status) clear(list_[i], before);
    }
    // A file system may write the new file out and free the old one's blocks here, which is half of
    // all the work.
    const auto replace_range = [&](size_t first, size_t end) {
      TreeCursor drafts(workspace_);
      TreeCursor after(workspace_);
      for (size_t i = first; i < end; ++i) {
        if (statuses_[i].status && has_spare_name(i)) put_in_place(i, drafts, after);
      }
    };
    in_parallel(list_.size(), replace_range, /*range=*/64, /*threads_per_cpu=*/4);
  }

  // This comes last, and goes from the inside out, since a new mode may close a folder.
  void set_folder_modes(bool resumes) const {
    TreeCursor tree(workspace_);
    for (size_t i = list_.size(); i-- > 0;) {
      const auto& status = statuses_[i].status;
      const bool is_new = makes_folder(i) || (resumes && statuses_[i].is_applied);
      if (is_new && (list_[i].after.mode & S_IWUSR) == 0) set_writable(tree, list_[i].path, false);
      if (!list_[i].keeps_folder() || !status) continue;
      const NameInFolder place(tree, list_[i].path);
      const mode_t special = status->st_mode & (S_ISGID | S_ISVTX);
      check(fchmodat(place.folder, place.name.c_str(),
                     special | permissions_for(list_[i], statuses_[i]), AT_SYMLINK_NOFOLLOW),
            "set the mode of", list_[i].path);
    }
  }

  static void clear(const Change& change, TreeCursor& tree) {
    const auto& [path, before, after, raced] = change;
    if (after.mode != 0 && S_ISDIR(before.mode) == S_ISDIR(after.mode)) return;
    const NameInFolder place(tree, path);
    const int flags = S_ISDIR(before.mode) ? AT_REMOVEDIR : 0;
    // A folder stays for the sake of files that are no part of the change.
    if (unlinkat(place.folder, place.name.c_str(), flags) < 0 && errno != ENOTEMPTY) {
      throw_errno("remove", path);
    }
  }

  KeptChanges& kept_;
  const Changes& changes_;
  const std::vector<Change>& list_;
  const std::string& workspace_;
  const Fd lock_ = open_file(workspace_, O_RDONLY | O_DIRECTORY);
  const struct stat top_ = status_of(lock_.get());
  const std::string prefix_ = concat(".cordon-", kept_.id(), "-");
  std::vector<std::string_view> anchors_;  // for each change, the nearest folder that stays
  std::vector<PathStatus> statuses_;
  Strings drafts_;  // for each change, where its new file or folder is made, if it has one
};

}  // namespace

void apply_changes(KeptChanges& kept, const std::string& workspace) try {
  const Interruptible work;  // but not once names change
  if (kept.changes().list.empty()) return;
  // No change is to a .git, but git also takes any folder with the right files for a repository.
  Resolver resolver;
  const Caller caller = current_caller();
  const GitFacts git = inspect_git(resolver, caller, workspace);
  GitSanitizer sanitizer(caller, workspace, git);
  const auto [changes, notices] = set_obeyed_aside(kept.changes(), workspace, git);
  if (!changes.list.empty()) Applier(kept, changes, workspace).apply();
  for (const auto& notice : notices) say(notice);
  sanitizer.finish();
  for (const auto& notice : sanitizer.quarantine().take_notices(/*all=*/true)) say(notice);
} catch (const Interrupted& interrupted) {
  throw Refusal(concat("nothing was applied, since ", interrupted.what()), "apply again");
} catch (const SystemError& error) {
  throw Refusal(concat("nothing was applied: ", error.what()), "put that right, and apply again");
}

}  // namespace cordon
