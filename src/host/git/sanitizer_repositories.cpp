// The part of GitSanitizer that knows where in a repository git finds what it runs.

#include <climits>

#include "base/path_set.hpp"
#include "host/git/sanitizer.hpp"

namespace cordon {
namespace {

// This leaves room for the files of a git folder beneath the tree.
constexpr size_t kLongestTree = PATH_MAX - 512;

bool points_back(Resolver& resolver, const HostPath& own, const std::string& tree) {
  const auto folders = find_git_folders(resolver, tree);
  return folders &&
         (folders->own.real != folders->common.real || tree_of(resolver, own.real) == tree);
}

// This is git's own test. A folder of sources may well have entries named "config" and "hooks".
bool holds_repository(const UntrustedEntry& folder) {
  const auto has = [&](const char* name) { return folder.child(name).type() != 0; };
  const mode_t head = folder.child("HEAD").type();
  return head != 0 && head != S_IFDIR && (has("commondir") || (has("objects") && has("refs")));
}

// The file says how an unfinished rebase or cherry-pick goes on.
bool names_a_program(std::string_view name, const std::optional<std::string>& text) {
  if (!text) return true;
  // A merge strategy is a program.
  if (name != "git-rebase-todo")
    return name == "strategy" || lowercase(*text).find("strategy") != kNotFound;
  const auto runs = [](auto line) {
    return trim(line).starts_with("exec") || trim(line).starts_with('x');
  };
  return std::ranges::any_of(split(*text, '\n'), runs);
}

}  // namespace

// A submodule's core.worktree names the tree that points back at it. Any other value could make
// git write anywhere.
bool GitSanitizer::names_own_tree(const GitSetting& setting, const std::string& folder) const {
  if (setting.section != "core" || setting.key != "worktree" || !setting.value) return false;
  Resolver resolver;
  const HostPath& tree = resolver.resolve(now(folder), *setting.value);
  const HostPath* named = git_folder_named_by(resolver, tree.real);
  return is_within(tree.real, workspace_now_) && named && named->real == now(folder);
}

void GitSanitizer::check_tree(const std::string& tree, bool is_entered) {
  const std::string path = join_path(tree, ".git");
  // A read-only .git from before the run is checked too, since it may lead to a writable folder.
  if (!is_writable(path) && !git_.contents.contains(path) && pass_ != Pass::kRemember &&
      !pointers_.contains(tree))
    return;
  attempt([&] {
    const UntrustedEntry entry = entry_at(path);
    if (is_exempt(path) || is_guarded(entry.status())) return;
    if (entry.type() == S_IFDIR) {
      check_git_folder(entry);
      check_relative_paths(tree, nullptr);
    } else if (entry.type() == S_IFREG || entry.type() == S_IFLNK) {
      check_pointer(entry, tree, is_entered);
    }
  });
}

// This .git is a file or a symlink, and so points to a git folder elsewhere.
void GitSanitizer::check_pointer(const UntrustedEntry& entry, const std::string& tree,
                                 bool is_entered) {
  Resolver resolver;
  const HostPath* own = git_folder_named_by(resolver, now(tree));
  const std::string target = own ? at_start(own->real) : "";
  if (pass_ == Pass::kRemember) pointers_[tree] = target;
  const auto known = pointers_.find(tree);
  const bool is_old = known != pointers_.end() && known->second == target;
  // Where a symlink of /proc leads depends on who follows it.
  const bool is_unclear = tree.size() > kLongestTree || (own && own->passes_link_in("/proc"));
  if (!is_old && is_unclear) return quarantine_.set_aside(entry);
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
    check_git_folder(entry_at(whole));
    return check_relative_paths(tree, nullptr);
  }
  if (is_old) return;
  // Only the host can make a folder that the command cannot write point back.
  const bool is_hosts = !is_within_any(target, writable_) && points_back(resolver, *own, now(tree));
  if (!guarded && !is_hosts) return quarantine_.set_aside(entry);
  const GitFolders folders{*own, common_folder_of(resolver, *own)};
  check_relative_paths(tree, &folders);
}

// The user's own settings may name a relative path, which git looks for in every working tree.
void GitSanitizer::check_relative_paths(const std::string& tree, const GitFolders* folders) {
  Resolver resolver;
  for (const auto& [found, kind] : ConfiguredPaths(resolver, caller_).find(now(tree), folders)) {
    // A symlink that the command made may lead anywhere, so nothing is done to its target.
    const auto is_new = [&](const Link& link) {
      const std::string path = at_start(link.path);
      const auto is_it = [&](const Link& old) {
        return old.path == path && old.target == link.target;
      };
      return is_writable(path) && is_within(path, workspace_) &&
             std::ranges::none_of(git_.links, is_it) && check_symlink(entry_at(path));
    };
    const std::string path = at_start(found.real);
    if (std::ranges::any_of(found.links, is_new) || git_.configured.contains(path) ||
        configured_.contains(path))
      continue;
    if (is_writable(path) && is_within(path, workspace_) && !is_guarded(path))
      check_path(path, kind);
  }
}

// Returns whether the entry was a new symlink, which is now removed.
bool GitSanitizer::check_symlink(const UntrustedEntry& entry) {
  if (pass_ == Pass::kRemember) quarantine_.remember(entry);
  return quarantine_.undo_symlink(entry);
}

void GitSanitizer::check_settings_and_hooks(const UntrustedEntry& folder) {
  for (const char* name : {"config", "config.worktree", "hooks"}) {
    const auto kind = name[0] == 'c' ? ConfiguredPath::kConfig : ConfiguredPath::kProgram;
    if (is_writable(join_path(folder.path(), name)))
      attempt([&] { check_entry(folder.child(name), kind); });
  }
}

// Git takes its settings and hooks from the folder that this file names, even one with no HEAD.
void GitSanitizer::check_commondir(const UntrustedEntry& entry) {
  if (pass_ == Pass::kRemember) quarantine_.remember(entry);
  const auto text = entry.type() == S_IFREG ? entry.read() : std::nullopt;
  if (entry.type() == 0 || text == "") return;
  const std::string_view worktrees = parent_path(parent_path(entry.path()));
  if (text != "../..\n" || base_name(worktrees) != "worktrees") {
    if (is_writable(entry.path()) && !quarantine_.is_unchanged(entry)) quarantine_.set_aside(entry);
    return;
  }
  const UntrustedEntry common = entry_at(std::string(parent_path(worktrees)));
  if (common.child("objects").type() != 0 && !is_guarded(common.path()))
    check_settings_and_hooks(common);
}

void GitSanitizer::check_git_folder(const UntrustedEntry& folder) {
  if (folder.name() != ".git" && !holds_repository(folder)) return;
  do_urgent_work();
  check_settings_and_hooks(folder);
  attempt([&] { check_commondir(folder.child("commondir")); });
  // These say what `git rebase --continue` and its like run. A live command may be using them.
  for (const char* name : {"rebase-merge", "sequencer", "rebase-apply"}) {
    if (pass_ != Pass::kLive && is_writable(join_path(folder.path(), name)))
      attempt([&] { check_unfinished(folder.child(name)); });
  }
  for (const char* name : {"modules", "worktrees"}) check_git_folders_in(folder.child(name));
}

void GitSanitizer::check_unfinished(const UntrustedEntry& entry) {
  if (pass_ == Pass::kRemember || entry.type() != S_IFDIR)
    return check_entry(entry, ConfiguredPath::kProgram);
  const auto runs_code = [&](const char* name) {
    const UntrustedEntry file = entry.child(name);
    if (file.type() == 0 || quarantine_.is_unchanged(file)) return false;
    return names_a_program(name, file.type() == S_IFREG ? file.read() : std::nullopt);
  };
  if (runs_code("git-rebase-todo") || runs_code("strategy") || runs_code("opts"))
    quarantine_.set_aside(entry);
}

// A submodule's name may have slashes, so its git folder may lie at any depth.
void GitSanitizer::check_git_folders_in(const UntrustedEntry& folder) {
  if (folder.type() == S_IFLNK) check_symlink(folder);
  if (holds_repository(folder)) return check_git_folder(folder);
  if (folder.path().size() >= PATH_MAX) return;
  for (const auto& name : folder.list()) {
    do_urgent_work();
    check_git_folders_in(folder.child(name));
  }
}

void GitSanitizer::check_found(const FolderScan::Found& found) {
  for (const auto& path : found.trees) {
    do_urgent_work();
    check_tree(join_path(workspace_, path));
  }
  for (const auto& bare : found.bare) {
    const std::string path = join_path(workspace_, bare);
    // The loop above has checked the folders named .git.
    if (base_name(path) != ".git" && !is_guarded(path))
      attempt([&] { check_git_folder(entry_at(path)); });
  }
}

}  // namespace cordon
