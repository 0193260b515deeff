#include "workspace/changes/selection.hpp"

#include <array>
#include <cstdio>

#include "base/error.hpp"
#include "host/resolver.hpp"

namespace cordon {
namespace {

std::string first_few(Strings names) {
  constexpr size_t kMostNamed = 10;
  if (names.size() > kMostNamed) {
    names[kMostNamed] = concat("and ", names.size() - kMostNamed, " more");
    names.resize(kMostNamed + 1);
  }
  return join(names, ", ");
}

// A patch has only the owner's executable bit, which stands for those of the others who can read.
bool has_unshown_mode(const Change& change) {
  const mode_t before = change.before.mode, after = change.after.mode;
  if (after == 0 || S_ISLNK(after)) return false;
  if ((before & S_IFMT) != (after & S_IFMT))
    return (after & S_IWOTH) != 0 || (after & S_IRUSR) == 0;
  const bool is_shown = S_ISREG(after) && ((before ^ after) & S_IXUSR) != 0;
  return ((before ^ after) & (is_shown ? 0666 : 0777)) != 0;
}

}  // namespace

Paths paths_to_select(const Strings& words, const Changes& changes, const std::string& workspace,
                      const std::string& current_folder) {
  const std::string& start = is_within(current_folder, workspace) ? current_folder : workspace;
  Paths paths;
  for (const auto& word : words) {
    std::string whole = normal_path(join_path(start, word));
    // The workspace may be named by way of a symlink.
    if (!is_within(whole, workspace)) whole = Resolver().resolve(whole).real;
    if (word.empty() || !is_within(whole, workspace)) {
      throw Refusal(concat(quote(word), " is not in the workspace ", quote(workspace)),
                    "name a path that cordon diff --stat lists");
    }
    const std::string path = path_within(whole, workspace).value_or("");
    const auto next = std::ranges::lower_bound(changes.list, path, PathOrder(), &Change::path);
    if (!path.empty() && (next == changes.list.end() || !is_within(next->path, path))) {
      throw Refusal(concat("nothing has changed at ", quote(path)),
                    "name a path that cordon diff --stat lists");
    }
    paths.insert(path);
  }
  return paths;
}

std::vector<Change> changes_within(const Changes& changes, const Paths& paths) {
  if (paths.contains("")) return changes.list;
  std::set<std::string_view> needed;
  for (const Change& change : changes.list) {
    if (change.after.mode == 0 || !is_covered(change.path, paths)) continue;
    auto folder = folder_of(change.path);
    while (!folder.empty() && needed.insert(folder).second) folder = folder_of(folder);
  }
  std::vector<Change> chosen;
  for (const Change& change : changes.list) {
    if (is_covered(change.path, paths) || (needed.contains(change.path) && !change.keeps_folder()))
      chosen.push_back(change);
  }
  return chosen;
}

Paths without_named(Paths ignored, const Paths& paths) {
  std::erase_if(ignored, [&](const std::string& top) {
    const auto next = paths.lower_bound(top);
    return next != paths.end() && is_within(*next, top);
  });
  return ignored;
}

std::string describe_ignored(const std::vector<Change>& changes, const Paths& ignored) {
  struct Group {
    std::string_view top;
    size_t files = 0;
    bool is_new = true;
  };
  std::vector<Group> groups;
  size_t added = 0, altered = 0, deleted = 0;
  for (const auto& [path, before, after, raced] : changes) {
    const auto next = ignored.upper_bound(path);
    if (next == ignored.begin() || !is_within(path, *std::prev(next))) continue;
    if (groups.empty() || groups.back().top != *std::prev(next))
      groups.push_back({*std::prev(next)});
    if (!before.has_content() && !after.has_content()) continue;
    ++groups.back().files;
    ++(!before.has_content() ? added : after.has_content() ? altered : deleted);
    groups.back().is_new &= !before.has_content();
  }
  if (groups.empty()) return "";
  // What overwrites or removes the user's own files comes first.
  std::ranges::stable_sort(groups, {}, &Group::is_new);
  Strings names;
  for (const Group& group : groups)
    names.push_back(
        concat(quote(group.top), group.files > 1 ? concat(" (", group.files, ")") : ""));
  const size_t files = added + altered + deleted;
  return concat(files, files == 1 ? " file" : " files", " that git ignores (", added, " new, ",
                altered, " changed, ", deleted, " deleted): ", first_few(std::move(names)));
}

std::string describe_what_no_patch_shows(const std::vector<Change>& changes, const Paths& ignored) {
  Strings names;
  for (size_t i = 0; i < changes.size(); ++i) {
    const auto& [path, before, after, raced] = changes[i];
    if (is_covered(path, ignored)) continue;
    const bool is_empty = i + 1 == changes.size() || !is_within(changes[i + 1].path, path);
    if (has_unshown_mode(changes[i])) {
      std::array<char, 8> mode{};
      std::snprintf(mode.data(), mode.size(), "%03o", after.mode & 0777U);
      names.push_back(concat(quote(path), " gets mode ", mode.data()));
    } else if (is_empty && S_ISDIR(before.mode) != S_ISDIR(after.mode)) {
      names.push_back(concat("the empty folder ", quote(path),
                             S_ISDIR(after.mode) ? " is made" : " is removed"));
    }
  }
  return first_few(std::move(names));
}

}  // namespace cordon
