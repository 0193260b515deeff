#include "workspace/changes/keep.hpp"

#include <chrono>
#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/changes/changes.hpp"
#include "workspace/changes/ignored.hpp"
#include "workspace/changes/kept_commits.hpp"
#include "workspace/system.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

constexpr const char* kIndexDraft = "index.new";

// Sockets, FIFOs and devices are no part of a change.
FileState recorded(FileState state) {
  return S_ISDIR(state.mode) || state.has_content() ? std::move(state) : FileState();
}

bool is_change(const Change& change) { return change.before != change.after; }

// Returns the mode that the command left a folder with, less the bits that the copy added.
mode_t mode_left(const TreeCopy& copy, const std::string& folder, mode_t original, mode_t found) {
  const mode_t added = copy.has_opened(folder) ? S_IRWXU & ~original : 0;
  return found & (S_IFMT | ACCESSPERMS) & ~added;
}

// Settles the modes of folders. One that stays, and has changed outside as well, may not be the
// command's doing, and the format has no record for the top.
void settle_modes(std::vector<Change>& list, const TreeCopy& copy,
                  const TreeCopy::FolderModes& modes, int64_t started_ns, Omissions& omitted) {
  TreeCursor original(copy.source());
  for (Change& change : list) {
    const mode_t before = change.keeps_folder() ? change.before.mode : S_IRWXU;
    if (const auto found = modes.find(change.path); found != modes.end())
      change.after.mode = mode_left(copy, change.path, before, found->second);
    if (!change.keeps_folder() || !is_change(change)) continue;
    const auto status = original.status(change.path);
    if (status && stamp_of(*status).changed_ns <= started_ns) continue;
    omitted[change.path] = "only its mode, since the real folder changed during the run";
    change.after = change.before;
  }
  const mode_t top = status_of(original.folder("")).st_mode & (S_IFMT | ACCESSPERMS);
  if (modes.contains("") && mode_left(copy, "", top, modes.at("")) != top)
    omitted["."] = "only its mode, since it is the workspace itself";
}

// A file's time does not tell that a folder above it was moved there, and so that the command may
// never have seen it. A move stamps the folder and its parent. One that was moved away and back is
// told by its times, since a new entry would set both.
void mark_moved(std::vector<Change>& list, const TreeCopy& copy, const StartState& start) {
  const int64_t started_ns = start.time_ns;
  TreeCursor original(copy.source());
  const auto stamp_at = [&](std::string_view path) {
    const auto status = original.status(path);
    return status ? stamp_of(*status) : Stamp();
  };
  const auto may_have_moved = [&](std::string_view folder) {
    const Stamp own = stamp_at(folder);
    if (own.changed_ns <= started_ns || stamp_at(folder_of(folder)).modified_ns <= started_ns)
      return false;
    const Entry* first = start.folders.find(folder);
    if (!first || first->stamp.inode != own.inode) return true;
    const Change* change = find_sorted(list, folder);
    return own.changed_ns != own.modified_ns || (change && !change->keeps_folder());
  };
  Paths seen{""};
  Paths moved;
  for (Change& change : list) {
    if (!change.before.has_content()) continue;
    for (auto folder = folder_of(change.path); seen.emplace(folder).second;
         folder = folder_of(folder)) {
      if (may_have_moved(folder)) moved.emplace(folder);
    }
    change.raced = change.raced || is_covered(change.path, moved);
  }
}

// One thread's part in keeping the changes.
class ChangeWriter {
 public:
  ChangeWriter(const TreeCopy& copy, FileDigests& digests, int64_t started_ns, int contents)
      : copy_(copy), digests_(digests), started_ns_(started_ns), contents_(contents) {}

  // Fills in the change at its path and stores its contents. Returns why it cannot, or null.
  const char* keep(Change& change) try {
    const std::string& path = change.path;
    const auto shown = finder_.locate(path);
    TreeCursor& holder = shown && shown->top == copy_.upper() ? upper_ : original_;
    std::optional<struct stat> status;
    change.before = recorded(state_at(original_, path, digests_, status));
    if (shown) change.after = recorded(state_at(holder, shown->path, digests_, status));
    for (const FileState* state : {&change.before, &change.after}) {
      if (state->has_content() && state->digest.empty())
        return "it takes the sparse files past 1 GiB";
    }
    if (!is_change(change)) return nullptr;
    store(change.before, original_, path);
    if (shown) store(change.after, holder, shown->path);
    if (!change.before.has_content()) return nullptr;
    status = original_.status(path);
    change.raced = !status || stamp_of(*status).changed_ns > started_ns_;
    return nullptr;
  } catch (const SystemError& error) {
    if (error.code() != EACCES) throw;
    return kUnreadable;
  }

 private:
  void store(const FileState& state, TreeCursor& tree, const std::string& path) const {
    if (!state.has_content()) return;
    // A second name takes no room, and the run may have been stopped for the lack of it.
    const bool can_link = &tree == &upper_ && S_ISREG(state.mode);
    if (can_link && linkat(tree.folder(folder_of(path)), std::string(base_name(path)).c_str(),
                           contents_, state.digest.c_str(), 0) == 0) {
      return;
    }
    const Fd file(
        openat(contents_, state.digest.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file && errno == EEXIST) return;
    if (!file) throw_errno("keep", path);
    if (S_ISLNK(state.mode)) return write_all(file.get(), tree.link_target(path));
    struct stat status {};
    const Fd from = tree.open(path, &status);
    copy_content(from.get(), status, file.get());
  }

  const TreeCopy& copy_;
  FileDigests& digests_;
  int64_t started_ns_;
  int contents_;
  TreeCopy::Finder finder_{copy_};
  TreeCursor original_{copy_.source()}, upper_{copy_.upper()};
};

void fill_in(std::vector<Change>& list, const TreeCopy& copy, int64_t started_ns, int contents,
             Omissions& omitted) {
  FileDigests digests;
  std::vector<const char*> reasons(list.size());
  in_parallel(list.size(), [&](size_t first, size_t end) {
    ChangeWriter writer(copy, digests, started_ns, contents);
    for (size_t i = first; i < end; ++i) reasons[i] = writer.keep(list[i]);
  });
  for (size_t i = 0; i < list.size(); ++i) {
    if (reasons[i]) omitted[list[i].path] = reasons[i];
  }
}

// A mount point is an empty file or folder, or a symlink where a backend has no mounts.
void remove_mount_points(const TreeCopy& copy, const Paths& points) {
  for (auto point = points.rbegin(); point != points.rend(); ++point) {
    TreeCursor upper(copy.upper());
    const auto status = upper.status(*point);
    if (!status || S_ISCHR(status->st_mode) || (S_ISREG(status->st_mode) && status->st_size > 0))
      continue;
    unlinkat(upper.folder(folder_of(*point)), std::string(base_name(*point)).c_str(),
             S_ISDIR(status->st_mode) ? AT_REMOVEDIR : 0);
  }
}

// Returns the workspace that the changes are for, wherever that is by now.
std::string find_workspace(TreeCopy& copy, const std::string& first) {
  if (copy.follow_source()) {
    if (copy.source() != first) {
      say(concat("the workspace has moved to ", quote(copy.source()), "; apply the changes there"));
    }
    return copy.source();
  }
  say("the workspace was removed during the run; the files that the command wrote are kept");
  if (!can_list(copy.source())) copy.forget_source();
  return first;
}

// The .git in which `path` lies, if the command has written that path.
std::optional<std::string> git_folder_with_work(const TreeCopy& copy, const std::string& path) {
  std::string_view top = path;
  while (!folder_of(top).empty() && !is_safe_path(folder_of(top))) top = folder_of(top);
  const auto shown = copy.locate(path);
  if (!shown || (S_ISDIR(shown->status.st_mode) && TreeCursor(copy.source()).status(path)))
    return std::nullopt;
  return std::string(top);
}

void remove_drafts(int folder) {
  for (const char* name : {kChangesContents, kChangesCommits, kChangesIgnored, kIndexDraft})
    remove_tree(name, folder);
}

}  // namespace

StartState read_start_state(const std::string& source) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  StartState start{source, std::chrono::duration_cast<std::chrono::nanoseconds>(now).count()};
  const auto keep = [&](const std::string& path, bool is_folder) {
    return is_folder && is_safe_path(path) && can_list(path_in(source, path));
  };
  try {
    start.folders = scan_tree(source, {.keep = keep, .may_change = true});
  } catch (const SystemError&) {
    // Without the list, more folders count as moved.
  }
  return start;
}

Omissions keep_changes(TreeCopy& copy, const StartState& start, int folder) try {
  remove_drafts(folder);  // of an attempt that was killed
  const int64_t started_ns = start.time_ns;
  Omissions omitted;
  Changes changes{find_workspace(copy, start.workspace)};
  remove_mount_points(copy, start.mount_points);
  const Paths withheld = copy.withheld();
  TreeCopy::FolderModes modes;
  Paths git_folders;  // written by the command, though they had no private git folder
  for (const auto& path : copy.touched(omitted, &modes)) {
    if (is_covered(path, start.skipped)) continue;
    if (!is_safe_path(path)) {
      if (const auto git = git_folder_with_work(copy, path)) git_folders.insert(*git);
    } else if (!is_covered(path, withheld)) {
      changes.list.push_back({path});
    } else if (const auto shown = withheld.contains(path) ? copy.locate(path) : std::nullopt;
               shown && !S_ISLNK(shown->status.st_mode)) {
      omitted[path] = "the real one is hidden";
    }
  }
  check(mkdirat(folder, kChangesContents, 0700), "keep the changes");
  const Fd contents = open_file(kChangesContents, O_RDONLY | O_DIRECTORY, 0, folder);
  fill_in(changes.list, copy, started_ns, contents.get(), omitted);
  // A file that stays has no room for a folder's entries.
  Paths staying;
  for (const auto& omission : omitted) staying.insert(staying.end(), omission.first);
  settle_modes(changes.list, copy, modes, started_ns, omitted);
  std::erase_if(changes.list, [&](const Change& change) {
    return !is_change(change) || is_covered(change.path, staying);
  });
  mark_moved(changes.list, copy, start);
  for (const auto& path : keep_commits(copy, git_folders, changes.workspace, path_of(folder))) {
    omitted[path] = "it is git's own";
  }
  if (const Paths ignored = find_ignored(changes); !ignored.empty()) {
    write_all(open_file(kChangesIgnored, O_WRONLY | O_CREAT | O_EXCL, 0666, folder).get(),
              paths_text(ignored));
  }
  write_all(open_file(kIndexDraft, O_WRONLY | O_CREAT | O_EXCL, 0666, folder).get(),
            changes_text(changes));
  check(renameat(folder, kIndexDraft, folder, kChangesIndex), "keep the changes");
  return omitted;
} catch (...) {
  remove_drafts(folder);
  throw;
}

}  // namespace cordon
