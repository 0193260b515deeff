// The part of GitDisarmer that knows where in a repository git finds what it runs.

#include <climits>

#include "base/file.hpp"
#include "base/path_set.hpp"
#include "host/git/disarmer.hpp"

namespace cordon {
namespace {

// With room for the files of a git folder beneath it.
constexpr size_t kLongestTree = PATH_MAX - 512;

bool points_back(Resolver& resolver, const HostPath& own, const std::string& tree) {
  const auto folders = find_git_folders(resolver, tree);
  return folders &&
         (folders->own.real != folders->common.real || tree_of(resolver, own.real) == tree);
}

// As git tells. A folder of sources may well have entries named "config" and "hooks".
bool holds_repository(const HostileEntry& folder) {
  if (folder.type() != S_IFDIR) return false;
  const HostileEntry head(folder.open_folder(), "HEAD");
  return head.type() != 0 && head.type() != S_IFDIR &&
         (head.sibling("commondir").type() != 0 ||
          (head.sibling("objects").type() != 0 && head.sibling("refs").type() != 0));
}

// For a file that says how an unfinished rebase or cherry-pick goes on.
bool names_a_program(std::string_view name, const std::optional<std::string>& text) {
  if (!text) return true;
  // A merge strategy is a program.
  if (name != "git-rebase-todo")
    return name == "strategy" || lowercase(*text).find("strategy") != std::string::npos;
  const auto lines = split(*text, '\n');
  return std::any_of(lines.begin(), lines.end(), [](auto line) {
    return trim(line).starts_with("exec") || trim(line).starts_with('x');
  });
}

}  // namespace

// As in a submodule's git folder. Any other working tree is a way to have git write anywhere.
bool GitDisarmer::names_own_tree(const GitSetting& setting, const std::string& folder) const {
  if (setting.section != "core" || setting.key != "worktree" || !setting.value) return false;
  Resolver resolver;
  const HostPath& tree = resolver.resolve(now(folder), *setting.value);
  const HostPath* named = git_folder_named_by(resolver, tree.real);
  return is_within(tree.real, workspace_now_) && named && named->real == now(folder);
}

void GitDisarmer::check_tree(const std::string& tree, bool is_entered) {
  const std::string path = join_path(tree, ".git");
  // What is not writable itself may lead to what is, if it was there at the start.
  if (!is_writable(path) && !git_.contents.contains(path) && pass_ != Pass::kRemember &&
      !pointers_.contains(tree))
    return;
  attempt([&] {
    const HostileEntry entry = entry_at(path);
    if (entry.type() == 0 || is_exempt(path) ||
        guarded_.contains({entry.status().st_dev, entry.status().st_ino})) {
      return;
    }
    if (entry.type() == S_IFDIR) {
      check_git_folder(entry, path);
      Resolver resolver;
      check_relative_paths(resolver, tree, nullptr);
    } else if (entry.type() == S_IFREG || entry.type() == S_IFLNK) {
      check_pointer(entry, tree, is_entered);
    }
  });
}

void GitDisarmer::check_pointer(const HostileEntry& entry, const std::string& tree,
                                bool is_entered) {
  const std::string path = join_path(tree, ".git");
  Resolver resolver;
  const HostPath* own = git_folder_named_by(resolver, now(tree));
  const std::string target = own ? at_start(own->real) : "";
  if (pass_ == Pass::kRemember) pointers_[tree] = target;
  const auto known = pointers_.find(tree);
  const bool is_old = known != pointers_.end() && known->second == target;
  // Where a symlink of /proc leads depends on who follows it.
  const bool is_unclear = tree.size() > kLongestTree || (own && own->passes_link_in("/proc"));
  if (!is_old && is_unclear) return originals_.set_aside(entry, path);
  if (!own) return;
  const bool guarded = is_guarded(target);
  if (!guarded && is_within_any(target, writable_) &&
      (is_old || (!is_entered && is_within(target, workspace_)))) {
    // A linked worktree's folder lies in the folder that has its settings.
    const bool is_linked =
        base_name(parent_path(target)) == "worktrees" &&
        is_git_folder(resolver, now(std::string(parent_path(parent_path(target)))));
    const std::string whole(is_linked ? parent_path(parent_path(target)) : target);
    if (!own->is_folder()) return;
    check_git_folder(entry_at(whole), whole);
    return check_relative_paths(resolver, tree, nullptr);
  }
  if (is_old) return;
  // Only the host can make a folder that the command cannot write point back.
  const bool is_hosts = !is_within_any(target, writable_) && points_back(resolver, *own, now(tree));
  if (!guarded && !is_hosts) return originals_.set_aside(entry, path);
  const GitFolders folders{*own, common_folder_of(resolver, *own)};
  check_relative_paths(resolver, tree, &folders);
}

// Settings that the command cannot write may name a path from the top of any working tree.
void GitDisarmer::check_relative_paths(Resolver& resolver, const std::string& tree,
                                       const GitFolders* folders) {
  for (const auto& [found, kind] : ObeyedPaths(resolver, caller_).find(now(tree), folders)) {
    // A symlink that the command made may lead anywhere, so nothing is done to its target.
    const auto is_new = [&](const Link& link) {
      const std::string path = at_start(link.path);
      const auto is_it = [&](const Link& old) {
        return old.path == path && old.target == link.target;
      };
      if (!is_writable(path) || !is_within(path, workspace_) ||
          std::ranges::any_of(git_.links, is_it))
        return false;
      if (pass_ == Pass::kRemember) originals_.remember(entry_at(path), path);
      return !originals_.undo_symlink(entry_at(path), path);
    };
    const std::string path = at_start(found.real);
    if (std::ranges::any_of(found.links, is_new) || git_.obeyed.contains(path) ||
        obeyed_.contains(path))
      continue;
    if (is_writable(path) && is_within(path, workspace_) && !is_guarded(path))
      check_path(path, kind);
  }
}

void GitDisarmer::check_settings_and_hooks(const HostileEntry& inside, const std::string& path) {
  for (const char* name : {"config", "config.worktree", "hooks"}) {
    const std::string child = join_path(path, name);
    if (!is_writable(child)) continue;
    const auto kind = name[0] == 'c' ? ObeyedPath::kConfig : ObeyedPath::kProgram;
    attempt([&] { check_entry(inside.sibling(name), child, kind); });
  }
}

// Git takes the settings and hooks from the folder that it names, which needs no HEAD.
void GitDisarmer::check_commondir(const HostileEntry& entry, const std::string& path) {
  if (pass_ == Pass::kRemember) originals_.remember(entry, path);
  const auto text = entry.type() == S_IFREG ? entry.read() : std::nullopt;
  if (entry.type() == 0 || text == "") return;
  const std::string_view worktrees = parent_path(parent_path(path));
  if (text != "../..\n" || base_name(worktrees) != "worktrees") {
    if (is_writable(path) && !originals_.is_unchanged(entry, path))
      originals_.set_aside(entry, path);
    return;
  }
  const std::string common(parent_path(worktrees));
  const HostileEntry objects = entry_at(join_path(common, "objects"));
  if (objects.type() != 0 && !is_guarded(common)) check_settings_and_hooks(objects, common);
}

void GitDisarmer::check_git_folder(const HostileEntry& folder, const std::string& path) {
  if (folder.name() != ".git" && !holds_repository(folder)) return;
  pause();
  const HostileEntry inside(folder.open_folder(), ".");
  check_settings_and_hooks(inside, path);
  attempt([&] { check_commondir(inside.sibling("commondir"), join_path(path, "commondir")); });
  // These say what `git rebase --continue` and its like run. A live command may be using them.
  for (const char* name : {"rebase-merge", "sequencer", "rebase-apply"}) {
    const std::string child = join_path(path, name);
    if (pass_ != Pass::kLive && is_writable(child))
      attempt([&] { check_unfinished(inside.sibling(name), child); });
  }
  for (const char* name : {"modules", "worktrees"})
    check_git_folders_in(inside.sibling(name), join_path(path, name));
}

void GitDisarmer::check_unfinished(const HostileEntry& entry, const std::string& path) {
  if (pass_ == Pass::kRemember) return originals_.remember(entry, path);
  if (entry.type() != S_IFDIR) return originals_.undo_programs(entry, path);
  const HostileEntry state(entry.open_folder(), ".");
  const auto runs_code = [&](const char* name) {
    const HostileEntry file = state.sibling(name);
    if (file.type() == 0 || originals_.is_unchanged(file, join_path(path, name))) return false;
    return names_a_program(name, file.type() == S_IFREG ? file.read() : std::nullopt);
  };
  if (runs_code("git-rebase-todo") || runs_code("strategy") || runs_code("opts"))
    originals_.set_aside(entry, path);
}

// A submodule's name may have slashes, so its git folder may lie at any depth.
void GitDisarmer::check_git_folders_in(const HostileEntry& folder, const std::string& path) {
  if (folder.type() == S_IFLNK) {
    if (pass_ == Pass::kRemember) originals_.remember(folder, path);
    originals_.undo_symlink(folder, path);
  }
  if (holds_repository(folder)) return check_git_folder(folder, path);
  Fd opened = folder.type() == S_IFDIR && path.size() < PATH_MAX ? folder.open_folder() : Fd();
  if (!opened) return;
  const Strings names = list_folder(".", opened.get());
  const HostileEntry inside(std::move(opened), ".");
  for (const auto& name : names) {
    pause();
    check_git_folders_in(inside.sibling(name), join_path(path, name));
  }
}

void GitDisarmer::check_found(const Strings& trees, const Strings& bare) {
  const auto on_host = [&](const auto& path) {
    return path.empty() ? workspace_ : join_path(workspace_, path);
  };
  for (const auto& path : trees) {
    pause();
    check_tree(on_host(path));
  }
  for (const auto& found : bare) {
    const std::string path = on_host(found);
    // The loop above has checked those of that name.
    if (base_name(path) != ".git" && !is_guarded(path))
      attempt([&] { check_git_folder(entry_at(path), path); });
  }
}

}  // namespace cordon
