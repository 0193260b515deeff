#include <climits>
#include <cstdio>
#include <map>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "host/git.hpp"
#include "supervise/signals.hpp"
#include "workspace/changes.hpp"
#include "workspace/copy_file.hpp"

namespace cordon {
namespace {

// As git compares: a umask is no change.
bool matches(const FileState& found, const FileState& wanted) {
  const mode_t compared = S_ISREG(wanted.mode) ? S_IFMT | S_IXUSR : S_IFMT;
  return found.digest == wanted.digest && (found.mode & compared) == (wanted.mode & compared);
}

// First everything is checked, then each new file is written under a spare name, and only then do
// names change. So neither a conflict nor a full disk leaves the tree half changed.
class Applier {
 public:
  Applier(KeptChanges& kept, const std::string& workspace)
      : kept_(kept), workspace_(workspace), tree_(workspace) {
    for (const Change& change : kept.changes().list) changes_[change.path] = &change;
  }
  Applier(const Applier&) = delete;
  Applier& operator=(const Applier&) = delete;
  ~Applier() {
    for (const auto& [change, draft] : drafts_) unlinkat(parent(draft), name(draft).c_str(), 0);
  }

  void apply() {
    refuse_conflicts();
    const auto& list = kept_.changes().list;
    for (const Change& change : list) {
      if (change.after.has_content()) write_draft(change);
    }
    std::for_each(list.rbegin(), list.rend(), [&](const Change& change) { clear(change); });
    for (const Change& change : list) place(change);
  }

 private:
  int parent(std::string_view path) { return tree_.folder(folder_of(path)); }
  static std::string name(std::string_view path) { return std::string(base_name(path)); }

  bool is_folder(std::string_view path) {
    const auto status = tree_.status(path);
    return status && S_ISDIR(status->st_mode);
  }

  std::string_view nearest_folder(std::string_view path) {
    do {
      path = folder_of(path);
    } while (!path.empty() && !is_folder(path));
    return path;
  }

  // Git's data need not be in a folder named .git.
  Paths git_paths() const {
    Resolver resolver;
    const GitFacts git = inspect_git(resolver, workspace_);
    Paths paths;
    for (const auto* group : {&git.folders, &git.controls}) {
      for (const HostPath& found : *group) {
        if (const auto path = path_within(found.real, workspace_)) paths.insert(*path);
      }
    }
    for (const auto& absent : git.absent_controls) {
      if (const auto path = path_within(absent, workspace_)) paths.insert(*path);
    }
    return paths;
  }

  const char* conflict_in(const Change& change) {
    const std::string& path = change.path;
    if (change.raced) return "changed during the run";
    const FileState found = state_at(tree_, path);
    const bool made_already =
        S_ISDIR(found.mode) && S_ISDIR(change.after.mode) && change.before.mode == 0;
    if (!made_already && !matches(found, change.before)) return "has changed";
    const auto above = changes_.find(folder_of(path));
    const bool has_folder =
        above == changes_.end() ? is_folder(folder_of(path)) : S_ISDIR(above->second->after.mode);
    if (change.after.mode != 0 && !has_folder) return "has lost its folder";
    if (faccessat(tree_.folder(nearest_folder(path)), ".", W_OK, 0) < 0) return "cannot be written";
    if (S_ISDIR(found.mode) && change.after.has_content()) {
      for (const Entry& entry : scan_tree(path_in(workspace_, path), {}).entries) {
        if (!changes_.contains(path_in(path, entry.path))) return "holds new files";
      }
    }
    return nullptr;
  }

  void refuse_conflicts() {
    constexpr size_t kMostNamed = 10;
    const Paths git = git_paths();
    Strings conflicts;
    for (const Change& change : kept_.changes().list) {
      const char* conflict = is_covered(change.path, git) ? "is git's own" : conflict_in(change);
      if (conflict) conflicts.push_back(concat(quote(change.path), " ", conflict));
    }
    if (conflicts.empty()) return;
    if (const size_t count = conflicts.size(); count > kMostNamed) {
      conflicts.resize(kMostNamed);
      conflicts.push_back(concat("and ", count - kMostNamed, " more"));
    }
    throw Refusal(concat("nothing was applied, since ", join(conflicts, ", ")),
                  "run the command again, or merge what cordon diff shows by hand");
  }

  // As in a run, what root makes in another user's workspace is that user's.
  void hand_over(const std::string& path) {
    const auto top = tree_.status("");
    if (geteuid() != 0 || !top || top->st_uid == 0) return;
    check(fchownat(parent(path), name(path).c_str(), top->st_uid, top->st_gid, AT_SYMLINK_NOFOLLOW),
          "set the owner of", path);
  }

  void write_draft(const Change& change) {
    uint64_t size = 0;
    const Fd content = kept_.open_content(change.after, size);
    const std::string draft =
        path_in(nearest_folder(change.path), concat(draft_prefix_, drafts_.size()));
    drafts_[&change] = draft;
    if (S_ISLNK(change.after.mode)) {
      const std::string target = read_all(content.get(), PATH_MAX);
      check(symlinkat(target.c_str(), parent(draft), name(draft).c_str()), "make", change.path);
    } else {
      const Fd file = open_file(name(draft), O_WRONLY | O_CREAT | O_EXCL, 0600, parent(draft));
      copy_content(content.get(), file.get(), size);
      // Permissions that the command left alone stay as they are now.
      const auto now =
          change.before.mode == change.after.mode ? tree_.status(change.path) : std::nullopt;
      check(fchmod(file.get(), (now ? now->st_mode : change.after.mode) & ACCESSPERMS),
            "set the mode of", change.path);
    }
    hand_over(draft);
  }

  void clear(const Change& change) {
    const auto& [path, before, after, raced] = change;
    if (before.mode == 0 || (before.has_content() && after.has_content())) return;
    const int flags = S_ISDIR(before.mode) ? AT_REMOVEDIR : 0;
    // A folder stays for the sake of files that are no part of the change.
    if (unlinkat(parent(path), name(path).c_str(), flags) < 0 && errno != ENOTEMPTY) {
      throw_errno("remove", path);
    }
  }

  void place(const Change& change) {
    const std::string& path = change.path;
    if (S_ISDIR(change.after.mode) && !is_folder(path)) {
      check(mkdirat(parent(path), name(path).c_str(), 0777), "make", path);
      hand_over(path);
    }
    const auto draft = drafts_.find(&change);
    if (draft == drafts_.end()) return;
    const Fd from(check(dup(parent(draft->second)), "write", path));
    check(renameat(from.get(), name(draft->second).c_str(), parent(path), name(path).c_str()),
          "write", path);
    drafts_.erase(draft);
  }

  KeptChanges& kept_;
  const std::string& workspace_;
  TreeCursor tree_;
  std::map<std::string_view, const Change*> changes_;
  std::map<const Change*, std::string> drafts_;
  std::string draft_prefix_ = concat(".", random_name(), "-");
};

}  // namespace

void apply_changes(KeptChanges& kept, const std::string& workspace) {
  const Signals held_back;  // Ctrl-C must not stop it halfway
  Applier(kept, workspace).apply();
}

}  // namespace cordon
