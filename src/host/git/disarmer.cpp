#include "host/git/disarmer.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path_set.hpp"
#include "host/git/blobs.hpp"

namespace cordon {

GitDisarmer::GitDisarmer(const Policy& policy, const HostFacts& facts)
    : caller_(facts.caller), git_(facts.git) {
  if (!facts.workspace || facts.substitutes.folders.contains(facts.workspace->real)) return;
  workspace_ = workspace_now_ = facts.workspace->real;
  const bool writes = policy.workspace.mode == WorkspaceMode::kWrite;
  const bool commits = writes && policy.workspace.git == GitAccess::kWrite;
  if (writes) writable_.push_back(workspace_);
  Strings granted;
  for (const FoundGrant& grant : facts.grants) {
    if (grant.kind != GrantKind::kWrite && grant.kind != GrantKind::kSocket) continue;
    const std::string& path = granted.emplace_back(grant.source.real);
    const auto is_it = [&](const HostPath& control) { return control.real == path; };
    if (contains(git_.submodules, path)) exempt_.push_back(path + "/.git");
    if (git_.obeyed.contains(path) ||
        std::any_of(git_.controls.begin(), git_.controls.end(), is_it))
      exempt_.push_back(path);
  }
  writable_.insert(writable_.end(), granted.begin(), granted.end());
  const auto overlaps = [&](const auto& path) {
    return is_within(path, workspace_) || is_within(workspace_, path);
  };
  if (std::none_of(writable_.begin(), writable_.end(), overlaps)) return;
  if (facts.state) writable_.push_back(facts.state->real);

  const bool has_guards = policy.backend != BackendKind::kLandlock;
  for (const auto& entry : git_.contents) {
    const std::string& folder = entry.first;
    const bool is_open = commits && !facts.substitutes.folders.contains(folder);
    if (is_open) writable_.push_back(folder);
    const auto opens_it = [&](const auto& path) { return is_within(path, folder); };
    if (is_open || std::any_of(granted.begin(), granted.end(), opens_it)) continue;
    Fd held(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!held || (!has_guards && is_within_any(folder, writable_))) continue;
    const struct stat status = status_of(held.get());
    guarded_[{status.st_dev, status.st_ino}] = {folder, std::move(held)};
  }
  keep_off(facts);
  begin();
  if (!has_guards) distrust_all();
}

GitDisarmer::GitDisarmer(const Caller& caller, const std::string& workspace, const GitFacts& git)
    : caller_(caller),
      git_(git),
      workspace_(workspace),
      workspace_now_(workspace),
      writable_{workspace} {
  begin();
  distrust_all();
}

// Otherwise the command could have this process read or change for it what it cannot itself.
void GitDisarmer::keep_off(const HostFacts& facts) {
  for (const auto* paths : {&facts.hidden, &facts.credentials, &facts.absent_masks, &facts.tmpfs}) {
    for (const HostPath& path : *paths) {
      if (is_within_any(path.real, writable_)) originals_.keep_secret(path.real);
    }
  }
  for (const auto& entry : git_.cleaned) {
    const auto holds_it = [&](const HostPath& folder) {
      return is_within(entry.first, folder.real);
    };
    if (std::ranges::none_of(git_.folders, holds_it)) originals_.keep_secret(entry.first);
  }
  for (const FoundGrant& grant : facts.grants) {
    if (grant.kind == GrantKind::kRead && grant.at.empty() && grant.source.real != workspace_ &&
        is_within(grant.source.real, workspace_)) {
      originals_.keep_off(grant.source.real);
    }
  }
}

// By the index of the nearest working tree, if that is one which the command cannot write.
bool GitDisarmer::is_checked_out(const std::string& path, mode_t mode,
                                 std::string_view content) const try {
  Resolver resolver;
  const std::string file = now(path);
  const auto tree = find_working_tree(resolver, std::string(parent_path(file)));
  const auto checkout = tree ? checkout_at(resolver, *tree) : std::nullopt;
  return checkout && is_guarded(at_start(checkout->git_folder)) &&
         is_as_indexed(*checkout, file.substr(checkout->tree.size() + 1), mode, content);
} catch (const Refusal&) {
  return false;
}

void GitDisarmer::restore_checked_out() {
  attempt(
      [&] { originals_.restore_checked_out([&](const auto& path) { return entry_at(path); }); });
}

void GitDisarmer::pause() {
  // Not from within itself.
  const auto work = std::exchange(in_between_, {});
  try {
    if (work) work();
  } catch (const std::exception&) {
    interruption_ = std::current_exception();
    return;
  }
  in_between_ = work;
}

FolderScan::Found GitDisarmer::look() {
  return git_.scan->look({[&] { pause(); }, std::not_fn(originals_.is_guarded)});
}

void GitDisarmer::begin() {
  originals_.is_checked_out = [this](auto&&... file) { return is_checked_out(file...); };
  originals_.is_guarded = [this](const struct stat& folder) {
    return guarded_.contains({folder.st_dev, folder.st_ino});
  };
  originals_.in_between = [this] { pause(); };
  top_ = Fd(check(fcntl(git_.scan->top(), F_DUPFD_CLOEXEC, 0), "copy a descriptor"));
  std::string outer;
  for (const auto& [path, kind] : git_.obeyed) {
    const auto holds_it = [&inner = path](const auto& folder) {
      return is_within(inner, folder.second.first);
    };
    if (std::any_of(guarded_.begin(), guarded_.end(), holds_it) || !is_writable(path)) continue;
    if (!outer.empty() && is_within(path, outer)) continue;
    if (kind == ObeyedPath::kProgram) outer = path;
    obeyed_.emplace(path, kind);
    originals_.admit(path);
    check_path(path, kind);
    if (contains(git_.absent_controls, path)) distrust(path);
  }
  check_found(git_.found_trees, git_.found_bare);
  pass_ = Pass::kLive;
  if (failure_) std::rethrow_exception(failure_);
}

std::string GitDisarmer::now(const std::string& path) const {
  return is_within(path, workspace_) ? rebase_path(path, workspace_, workspace_now_) : path;
}

std::string GitDisarmer::at_start(const std::string& path) const {
  return is_within(path, workspace_now_) ? rebase_path(path, workspace_now_, workspace_) : path;
}

std::vector<int> GitDisarmer::descriptors() const {
  std::vector<int> kept{top_.get(), git_.scan ? git_.scan->top() : -1};
  for (const auto& entry : guarded_) kept.push_back(entry.second.second.get());
  return kept;
}

bool GitDisarmer::is_exempt(const std::string& path) const { return is_within_any(path, exempt_); }

bool GitDisarmer::is_writable(const std::string& path) const {
  return is_within_any(path, writable_) && !is_exempt(path);
}

bool GitDisarmer::is_guarded(const std::string& path) const {
  for (std::string folder = now(path); folder.size() > 1;
       folder = std::string(parent_path(folder))) {
    struct stat status {};
    if (lstat(folder.c_str(), &status) == 0 && guarded_.contains({status.st_dev, status.st_ino}))
      return true;
  }
  return false;
}

HostileEntry GitDisarmer::reach(const std::string& path, std::string& stopped_at) const {
  // What is outside the workspace is a git folder, which the command cannot move.
  std::string top = workspace_;
  for (const auto& entry : git_.contents) {
    if (!is_within(path, top) && is_within(path, entry.first)) top = entry.first;
  }
  stopped_at = path;
  if (!is_within(path, top)) return {Fd(), ""};
  const Fd outside = top == workspace_ ? Fd() : open_file(top, O_RDONLY | O_DIRECTORY);
  const size_t skipped = top == "/" ? 1 : top.size() + 1;
  size_t length = 0;
  HostileEntry entry =
      HostileEntry::reach(outside ? outside.get() : top_.get(),
                          path == top ? "." : std::string_view(path).substr(skipped), length);
  stopped_at = path.substr(0, skipped + length);
  return entry;
}

HostileEntry GitDisarmer::entry_at(const std::string& path) const {
  std::string stopped_at;
  HostileEntry entry = reach(path, stopped_at);
  return stopped_at == path ? std::move(entry) : HostileEntry(Fd(), "");
}

void GitDisarmer::distrust(const std::string& path) {
  if (obeyed_.contains(path)) distrusted_.insert(path);
}

void GitDisarmer::distrust_all() {
  for (const auto& entry : obeyed_) distrusted_.insert(entry.first);
}

void GitDisarmer::check_obeyed(const std::string& path) {
  if (distrusted_.contains(path)) attempt([&] { check_path(path, obeyed_.at(path)); });
}

void GitDisarmer::check_path(const std::string& path, ObeyedPath::Kind kind) {
  std::string stopped_at;
  const HostileEntry entry = reach(path, stopped_at);
  if (stopped_at == path) return check_entry(entry, path, kind);
  // The path was free of symlinks, so one on the way is new.
  if (entry.type() != S_IFLNK || pass_ == Pass::kRemember) return;
  originals_.set_aside(entry, stopped_at);
  if (pass_ == Pass::kLive) entry.make_folder();  // or the command could make it again at once
}

void GitDisarmer::check_entry(const HostileEntry& entry, const std::string& path,
                              ObeyedPath::Kind kind) {
  if (pass_ == Pass::kRemember) {
    originals_.remember(entry, path);
  } else if (kind == ObeyedPath::kConfig) {
    const std::string folder(parent_path(path));
    originals_.undo_config(entry, path,
                           [&](const auto& one) { return names_own_tree(one, folder); });
  } else {
    originals_.undo_programs(entry, path);
  }
}

// The command can make one part fail, which must not spare it the others.
void GitDisarmer::attempt(const std::function<void()>& part) {
  try {
    part();
  } catch (const std::exception&) {
    if (!failure_ && pass_ != Pass::kLive) failure_ = std::current_exception();
  }
}

void GitDisarmer::check_all(const std::function<void()>& in_between) {
  if (!has_work()) return;
  originals_.forget_checked_files();
  in_between_ = in_between;
  for (const auto& path : std::set(distrusted_)) check_obeyed(path);
  attempt([&] {
    const FolderScan::Found found = look();
    check_found(found.trees, found.bare);
  });
  in_between_ = {};
  if (interruption_) std::rethrow_exception(std::exchange(interruption_, {}));
}

void GitDisarmer::finish() {
  if (!has_work()) return;
  pass_ = Pass::kLast;
  originals_.forget_checked_files();
  // A folder that the command closed is opened for the look, and closed again after it.
  std::vector<std::pair<std::string, mode_t>> opened;
  std::set<std::string> tried(git_.found_closed.begin(), git_.found_closed.end());
  const mode_t top_mode = status_of(top_.get()).st_mode & 07777;
  if ((~top_mode & (S_IRUSR | S_IXUSR)) != 0) fchmod(top_.get(), top_mode | S_IRUSR | S_IXUSR);
  FolderScan::Found found;
  for (size_t before = SIZE_MAX; before != tried.size();) {
    before = tried.size();
    attempt([&] { found = look(); });
    for (const auto& path : found.closed) {
      if (!tried.insert(path).second || !is_writable(join_path(workspace_, path))) continue;
      attempt([&] {
        const mode_t mode = entry_at(join_path(workspace_, path)).status().st_mode & 07777;
        check(fchmodat(top_.get(), path.c_str(), mode | S_IRWXU, AT_SYMLINK_NOFOLLOW), "open",
              path);
        opened.emplace_back(path, mode);
      });
    }
  }
  for (const auto& path : distrusted_) check_obeyed(path);
  check_found(found.trees, found.bare);
  restore_checked_out();
  mark_new_repositories(found);
  for (auto folder = opened.rbegin(); folder != opened.rend(); ++folder)
    attempt([&] {
      check(fchmodat(top_.get(), folder->first.c_str(), folder->second, AT_SYMLINK_NOFOLLOW),
            "close", folder->first);
    });
  git_.scan->save();
  if (failure_) std::rethrow_exception(failure_);
}

void GitDisarmer::mark_new_repositories(const FolderScan::Found& found) {
  const auto mark = [&](const Strings& paths, const Strings& old, std::string_view git_folder) {
    const std::set<std::string_view> known(old.begin(), old.end());
    for (const auto& path : paths) {
      const std::string folder =
          concat(path.empty() ? workspace_ : join_path(workspace_, path), git_folder);
      const bool is_in_git_folder = concat("/", path, "/").find("/.git/") != std::string::npos;
      if (folder == workspace_ || is_in_git_folder || known.contains(path) ||
          !is_writable(folder) || is_guarded(folder))
        continue;
      attempt([&] {
        const HostileEntry entry = entry_at(join_path(folder, "HEAD"));
        if (entry.type() == 0 || entry.sibling("refs").type() != S_IFDIR) return;
        const HostileEntry file = entry.sibling(path.empty() ? kBegunByCommand : kMadeByCommand);
        if (file.type() == 0) file.make_file("", 0644);
      });
    }
  };
  // One that an earlier command made is open to this one, which may have removed the mark.
  std::set<std::string_view> users;
  for (const HostPath& folder : git_.folders) users.insert(folder.real);
  Strings old_trees = git_.found_trees;
  std::erase_if(old_trees, [&](const std::string& path) {
    return !path.empty() && !users.contains(join_path(workspace_, path) + "/.git");
  });
  mark(found.trees, old_trees, "/.git");
  mark(found.bare, git_.found_bare, "");
}

Strings GitDisarmer::learn_obeyed(const std::string& tree) {
  Resolver resolver;
  const HostPath* own = git_folder_named_by(resolver, now(tree));
  if (!own || !is_guarded(at_start(own->real))) return {};
  const GitFolders folders{*own, common_folder_of(resolver, *own)};
  Strings learnt;
  for (const auto& [found, kind] : ObeyedPaths(resolver, caller_).find(now(tree), &folders)) {
    std::string path = at_start(found.real);
    // A symlink there may be the command's, and is about to be undone.
    const auto is_doubtful = [&](const Link& link) {
      return is_within_any(at_start(link.path), distrusted_);
    };
    if (std::ranges::any_of(found.links, is_doubtful)) continue;
    const auto holds_it = [&](const auto& other) { return is_within(path, other.first); };
    if (!is_within(path, workspace_) || !is_writable(path) ||
        std::any_of(obeyed_.begin(), obeyed_.end(), holds_it) || is_guarded(path)) {
      continue;
    }
    obeyed_.emplace(path, kind);
    originals_.admit(path);
    originals_.remember(entry_at(path), path);
    learnt.push_back(std::move(path));
  }
  return learnt;
}

void GitDisarmer::remember_guarded(const std::function<bool(const std::string&)>& is_guard_up) {
  for (const auto& entry : obeyed_) {
    if (distrusted_.contains(entry.first)) continue;
    GitOriginals fresh;
    attempt([&] { fresh.remember(entry_at(entry.first), entry.first); });
    if (is_guard_up(entry.first)) originals_.merge(std::move(fresh));
  }
  for (const auto& entry : guarded_) {
    const std::string& folder = entry.second.first;
    attempt([&] {
      const HostileEntry inside(
          open_file(".", O_RDONLY | O_DIRECTORY, 0, entry.second.second.get()), ".");
      for (const char* name : {"config", "config.worktree", "hooks"})
        originals_.remember(inside.sibling(name), join_path(folder, name));
    });
  }
}

}  // namespace cordon
