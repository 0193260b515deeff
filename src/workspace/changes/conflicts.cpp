#include "workspace/changes/conflicts.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "host/git/facts.hpp"

namespace cordon {
namespace {

constexpr const char* kHasChanged = "has changed";

// As git compares: a umask is no change.
bool matches(const FileState& found, const FileState& wanted) {
  const mode_t compared = S_ISREG(wanted.mode) ? S_IFMT | S_IXUSR : S_IFMT;
  return found.digest == wanted.digest && (found.mode & compared) == (wanted.mode & compared);
}

// Git's data need not be in a folder named .git.
Paths git_paths(const std::string& workspace) {
  Resolver resolver;
  const GitFacts git = inspect_git(resolver, current_caller(), workspace);
  Paths paths;
  const auto add = [&](const std::string& real) {
    if (const auto path = path_within(real, workspace)) paths.insert(*path);
  };
  for (const HostPath& folder : git.folders) add(folder.real);
  // An empty submodule is guarded only against a .git, which no change holds.
  const Paths submodules(git.submodules.begin(), git.submodules.end());
  for (const HostPath& control : git.controls) {
    if (!submodules.contains(control.real) || git.configured.contains(control.real))
      add(control.real);
  }
  for (const auto& absent : git.absent_controls) add(absent);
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
  ConflictChecker(const Changes& changes, const std::string& workspace, bool resumes)
      : changes_(changes), workspace_(workspace), resumes_(resumes), git_(git_paths(workspace)) {}

  const char* conflict_in(TreeCursor& tree, const Change& change, PathStatus& found) {
    const auto& [path, before, after, raced] = change;
    if (is_covered(path, git_)) return "is git's own";
    if (raced) return "changed during the run";
    const FileState state = state_at(tree, path, digests_, found.status);
    if (!matches(state, before)) {
      const bool is_new_folder = before.mode == 0 && S_ISDIR(after.mode);
      found.is_applied = (resumes_ || is_new_folder) && matches(state, after);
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
    return std::any_of(entries.begin(), entries.end(), [&](const Entry& entry) {
      return !changes_.find(path_in(folder, entry.path));
    });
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
  const Paths git_;
  FileDigests digests_;
};

}  // namespace

std::vector<PathStatus> check_for_conflicts(const Changes& changes, const std::string& workspace,
                                            bool resumes) {
  std::vector<PathStatus> statuses(changes.list.size());
  ConflictChecker checker(changes, workspace, resumes);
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

}  // namespace cordon
