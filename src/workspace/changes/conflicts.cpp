#include "workspace/changes/conflicts.hpp"

#include <map>
#include <span>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

using ChangesByPath = std::map<std::string, Change, PathOrder>;

class ObeyedChangeFilter {
 public:
  ObeyedChangeFilter(const Changes& changes, const std::string& workspace, const GitFacts& git)
      : changes_(changes), workspace_(workspace) {
    Paths data;
    for (const HostPath& folder : git.folders) add_if_within(data, folder.real, workspace);
    const auto add = [&](const std::string& real) {
      const auto path = path_within(real, workspace);
      if (!path || is_covered(*path, data)) return;
      obeyed_.insert(*path);
      for (auto folder = folder_of(*path); !folder.empty(); folder = folder_of(folder))
        above_.emplace(folder);
    };
    for (const auto& obeyed : git.configured) add(obeyed.first);
    for (const Link& link : git.links) add(link.path);
  }

  HarmlessChanges sort() && {
    HarmlessChanges result{{changes_.workspace}};
    auto& list = result.changes.list;
    for (auto next = changes_.list.begin(); next != changes_.list.end();) {
      const std::string top = top_to_leave(*next);
      if (top.empty()) {
        list.push_back(*next++);
        continue;
      }
      const auto end = std::find_if(next, changes_.list.end(),
                                    [&](const Change& one) { return !is_within(one.path, top); });
      result.notices.push_back(set_aside(top, {next, end}, list));
      next = end;
    }
    std::ranges::sort(list, PathOrder(), &Change::path);
    return result;
  }

 private:
  // The outermost path that has to stay as it is for the sake of this change, if any does.
  std::string top_to_leave(const Change& change) const {
    const auto& [path, before, after, raced] = change;
    const bool blocks_path = S_ISLNK(after.mode) || (S_ISDIR(before.mode) && S_ISREG(after.mode));
    std::string_view top = blocks_path && above_.contains(path) ? std::string_view(path) : "";
    for (std::string_view at = path; !at.empty(); at = folder_of(at)) {
      if (obeyed_.contains(at)) top = at;
    }
    return std::string(top);
  }

  // Returns what the command wrote at and beneath `top`, as new files at `name`.
  static ChangesByPath renamed(std::span<const Change> changes, const std::string& top,
                               const std::string& name) {
    ChangesByPath moved;
    for (const Change& change : changes) {
      if (change.after.mode == 0 || change.keeps_folder()) continue;
      const std::string path = name + change.path.substr(top.size());
      moved[path] = {path, {}, change.after};
      for (auto folder = folder_of(path); folder.size() >= name.size(); folder = folder_of(folder))
        moved.emplace(folder, Change{std::string(folder), {}, {S_IFDIR | 0755}});
    }
    return moved;
  }

  // Tells whether writing them loses nothing. A killed apply may have left the very same files.
  bool find_room(ChangesByPath& moved) {
    TreeCursor tree(workspace_);
    for (auto& [path, change] : moved) {
      std::optional<struct stat> status;
      const FileState found = state_at(tree, path, digests_, status);
      if (found.mode == 0) continue;
      if (((found.mode ^ change.after.mode) & S_IFMT) != 0 || found.digest != change.after.digest)
        return false;
      change.before = change.after = found;
    }
    return true;
  }

  bool is_name_taken(const std::string& name) const {
    const auto next = std::ranges::lower_bound(changes_.list, name, PathOrder(), &Change::path);
    return (next != changes_.list.end() && is_within(next->path, name)) || obeyed_.contains(name) ||
           above_.contains(name);
  }

  // Adds the changes that keep the command's version to `list`, and gives the notice.
  std::string set_aside(const std::string& top, std::span<const Change> changes,
                        std::vector<Change>& list) {
    const std::string stays =
        concat(quote(top), " was left as it is, since git obeys what is there");
    const bool removes =
        std::ranges::any_of(changes, [](auto& one) { return one.after.mode == 0; });
    for (size_t count = 1;; ++count) {
      const std::string name = concat(top, ".made-in-sandbox", count > 1 ? concat(".", count) : "");
      if (is_name_taken(name)) continue;
      ChangesByPath moved = renamed(changes, top, name);
      if (moved.empty())
        return concat(stays, "; cordon diff shows what the command ", removes ? "removed" : "did");
      if (!find_room(moved)) continue;
      for (auto& entry : moved) list.push_back(std::move(entry.second));
      return concat(stays, "; the command's version is in ", quote(name),
                    removes ? ", and cordon diff shows what it removed" : "");
    }
  }

  const Changes& changes_;
  const std::string& workspace_;
  Paths obeyed_;  // with the symlinks that lead there
  Paths above_;   // the folders that hold those
  FileDigests digests_;
};

constexpr const char* kHasChanged = "has changed";

// It compares as git does, so a umask is no change.
bool matches(const FileState& found, const FileState& wanted) {
  const mode_t compared = S_ISREG(wanted.mode) ? S_IFMT | S_IXUSR : S_IFMT;
  return found.digest == wanted.digest && (found.mode & compared) == (wanted.mode & compared);
}

// Git's data need not be in a folder named .git.
Paths git_paths(const std::string& workspace) {
  Resolver resolver;
  const GitFacts git = inspect_git(resolver, current_caller(), workspace);
  Paths paths;
  for (const HostPath& folder : git.folders) add_if_within(paths, folder.real, workspace);
  // An empty submodule is guarded only against a .git, which no change holds.
  const Paths submodules(git.submodules.begin(), git.submodules.end());
  for (const HostPath& control : git.controls) {
    if (!submodules.contains(control.real) || git.configured.contains(control.real))
      add_if_within(paths, control.real, workspace);
  }
  for (const auto& absent : git.absent_controls) add_if_within(paths, absent, workspace);
  return paths;
}

// `conflict_in` gives the words for what is wrong with the change at an index, or null.
void refuse_conflicts(const Changes& changes, const std::string& workspace,
                      const std::function<const char*(TreeCursor&, size_t)>& conflict_in) {
  constexpr size_t kMostNamed = 10;
  std::vector<const char*> conflicts(changes.list.size());
  in_parallel(workspace, conflicts.size(),
              [&](TreeCursor& tree, size_t i) { conflicts[i] = conflict_in(tree, i); });
  Strings named;
  size_t count = 0;
  for (size_t i = 0; i < conflicts.size(); ++i) {
    if (conflicts[i] && ++count <= kMostNamed)
      named.push_back(concat(quote(changes.list[i].path), " ", conflicts[i]));
  }
  if (count == 0) return;
  if (count > kMostNamed) named.push_back(concat("and ", count - kMostNamed, " more"));
  throw Refusal(concat("nothing was applied, since ", join(named, ", ")),
                "run the command again, or merge what cordon diff shows by hand");
}

class ConflictChecker {
 public:
  ConflictChecker(const Changes& changes, const std::string& workspace, bool resumes,
                  const Paths& applied)
      : changes_(changes),
        workspace_(workspace),
        resumes_(resumes),
        applied_(applied),
        git_(git_paths(workspace)) {}

  const char* conflict_in(TreeCursor& tree, const Change& change, PathStatus& found) {
    const auto& [path, before, after, raced] = change;
    if (is_covered(path, git_)) return "is git's own";
    if (raced) return "changed during the run";
    const FileState state = state_at(tree, path, digests_, found.status);
    if (!matches(state, before)) {
      const bool is_new_folder = before.mode == 0 && S_ISDIR(after.mode);
      found.is_applied =
          applied_.contains(path) || ((resumes_ || is_new_folder) && matches(state, after));
      if (found.is_applied) return nullptr;
      const bool is_cleared = state.mode == 0 && S_ISDIR(before.mode) != S_ISDIR(after.mode);
      if (!resumes_ || !is_cleared) return kHasChanged;
    }
    if (change.keeps_folder()) {
      const bool is_own = geteuid() == 0 || (found.status && found.status->st_uid == geteuid());
      return is_own ? nullptr : "has another owner";
    }
    if (S_ISDIR(state.mode) && after.has_content() && holds_more(path)) return "holds new files";
    return conflict_above(tree, change, found);
  }

 private:
  bool holds_more(const std::string& folder) const {
    const auto entries = scan_tree(path_in(workspace_, folder), {}).entries;
    return std::ranges::any_of(
        entries, [&](const Entry& entry) { return !changes_.find(path_in(folder, entry.path)); });
  }

  const char* conflict_above(TreeCursor& tree, const Change& change, PathStatus& found) const {
    const std::string_view folder = folder_of(change.path);
    const Change* above = changes_.find(folder);
    const int opened = tree.folder(folder);
    const bool exists = found.status || (opened >= 0 && S_ISDIR(status_of(opened).st_mode));
    if (change.after.mode != 0 && !(above ? S_ISDIR(above->after.mode) : exists)) {
      return "has lost its folder";
    }
    if (!exists || faccessat(opened, ".", W_OK, 0) == 0) return nullptr;
    const struct stat status = status_of(opened);
    found.is_in_read_only_folder =
        !folder.empty() && status.st_uid == geteuid() && (status.st_mode & S_IWUSR) == 0;
    return found.is_in_read_only_folder ? nullptr : "is in a folder that you cannot write";
  }

  const Changes& changes_;
  const std::string& workspace_;
  const bool resumes_;
  const Paths& applied_;
  const Paths git_;
  FileDigests digests_;
};

}  // namespace

std::vector<PathStatus> check_for_conflicts(const Changes& changes, const std::string& workspace,
                                            bool resumes, const Paths& applied) {
  std::vector<PathStatus> statuses(changes.list.size());
  ConflictChecker checker(changes, workspace, resumes, applied);
  refuse_conflicts(changes, workspace, [&](TreeCursor& tree, size_t index) {
    return checker.conflict_in(tree, changes.list[index], statuses[index]);
  });
  return statuses;
}

void check_still_unchanged(const Changes& changes, const std::string& workspace,
                           const std::vector<PathStatus>& statuses) {
  // The drafts have touched the folders.
  const auto stamp = [](const std::optional<struct stat>& status) {
    return !status                    ? Stamp()
           : S_ISDIR(status->st_mode) ? Stamp{.mode = S_IFDIR}
                                      : stamp_of(*status);
  };
  refuse_conflicts(changes, workspace, [&](TreeCursor& tree, size_t index) {
    const bool holds =
        stamp(tree.status(changes.list[index].path)) == stamp(statuses[index].status);
    return holds ? nullptr : kHasChanged;
  });
}

HarmlessChanges set_obeyed_aside(const Changes& changes, const std::string& workspace,
                                 const GitFacts& git) {
  return ObeyedChangeFilter(changes, workspace, git).sort();
}

}  // namespace cordon
