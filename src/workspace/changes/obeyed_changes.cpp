#include "workspace/changes/obeyed_changes.hpp"

#include <map>
#include <span>

#include "base/path.hpp"

namespace cordon {
namespace {

using ChangesByPath = std::map<std::string, Change, PathOrder>;

class ObeyedChangeFilter {
 public:
  ObeyedChangeFilter(const Changes& changes, const std::string& workspace, const GitFacts& git)
      : changes_(changes), workspace_(workspace) {
    Paths data;
    for (const HostPath& folder : git.folders) {
      if (const auto path = path_within(folder.real, workspace)) data.insert(*path);
    }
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

  // What the command wrote at and beneath `top`, as new files at `name`.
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

  // Whether nothing is lost by writing them. An apply that was killed may have left the very same.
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

}  // namespace

HarmlessChanges set_obeyed_aside(const Changes& changes, const std::string& workspace,
                                 const GitFacts& git) {
  return ObeyedChangeFilter(changes, workspace, git).sort();
}

}  // namespace cordon
