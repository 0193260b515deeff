#include "host/git/sanitizer.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path_set.hpp"

namespace cordon {

GitSanitizer::GitSanitizer(const Policy& policy, const HostFacts& facts)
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
    if (contains(git_.submodules, path)) exempt_.push_back(path + "/.git");
    if (git_.configured.contains(path) ||
        std::ranges::count(git_.controls, path, &HostPath::real) > 0)
      exempt_.push_back(path);
  }
  writable_.insert(writable_.end(), granted.begin(), granted.end());
  const auto overlaps = [&](const auto& path) {
    return is_within(path, workspace_) || is_within(workspace_, path);
  };
  if (std::ranges::none_of(writable_, overlaps)) return;
  if (facts.state) writable_.push_back(facts.state->real);

  const bool has_guards = policy.backend != BackendKind::kLandlock;
  for (const auto& entry : git_.contents) {
    const std::string& folder = entry.first;
    const bool is_open = commits && !facts.substitutes.folders.contains(folder);
    if (is_open) writable_.push_back(folder);
    const auto opens_it = [&](const auto& path) { return is_within(path, folder); };
    if (is_open || std::ranges::any_of(granted, opens_it)) continue;
    Fd held(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!held || (!has_guards && is_within_any(folder, writable_))) continue;
    const struct stat status = status_of(held.get());
    guarded_[{status.st_dev, status.st_ino}] = {folder, std::move(held)};
  }
  protect_unwritable(facts);
  begin();
  if (!has_guards) mark_all_exposed();
}

GitSanitizer::GitSanitizer(const Caller& caller, const std::string& workspace, const GitFacts& git)
    : caller_(caller),
      git_(git),
      workspace_(workspace),
      workspace_now_(workspace),
      writable_{workspace} {
  begin();
  mark_all_exposed();
}

// The command must not be able to have this process read or change what it cannot itself.
void GitSanitizer::protect_unwritable(const HostFacts& facts) {
  for (const auto* paths : {&facts.hidden, &facts.credentials, &facts.absent_masks, &facts.tmpfs}) {
    for (const HostPath& path : *paths) {
      if (is_within_any(path.real, writable_)) quarantine_.protect_secret(path.real);
    }
  }
  for (const auto& entry : git_.cleaned) {
    if (!is_within_any(entry.first, git_.folders)) quarantine_.protect_secret(entry.first);
  }
  for (const FoundGrant& grant : facts.grants) {
    if (grant.kind == GrantKind::kRead && grant.at.empty() && grant.source.real != workspace_ &&
        is_within(grant.source.real, workspace_)) {
      quarantine_.protect(grant.source.real);
    }
  }
}

std::optional<Checkout> GitSanitizer::trusted_checkout(const std::string& path) const try {
  Resolver resolver;
  const auto tree = find_working_tree(resolver, std::string(parent_path(now(path))));
  const auto checkout = tree ? checkout_at(resolver, *tree) : std::nullopt;
  if (!checkout || !is_guarded(at_start(checkout->git_folder))) return std::nullopt;
  return Checkout{at_start(checkout->tree), checkout->git_folder, checkout->hash_size};
} catch (const std::runtime_error&) {
  return std::nullopt;  // the command must not escape a check by making this fail
}

void GitSanitizer::restore_checked_out() {
  attempt(
      [&] { quarantine_.restore_checked_out([&](const auto& path) { return entry_at(path); }); });
}

void GitSanitizer::do_urgent_work() {
  // The work may come back here, so it is taken away while it runs.
  const auto work = std::exchange(urgent_work_, {});
  try {
    if (work) work();
  } catch (const std::exception&) {
    interruption_ = std::current_exception();
    return;
  }
  urgent_work_ = work;
}

const FolderScan::Found& GitSanitizer::scan() {
  return git_.scan->look({[&] { do_urgent_work(); }, std::not_fn(quarantine_.is_guarded)});
}

void GitSanitizer::begin() {
  quarantine_.trusted_checkout = [this](const auto& path) { return trusted_checkout(path); };
  quarantine_.is_guarded = [this](const struct stat& folder) { return is_guarded(folder); };
  quarantine_.urgent_work = [this] { do_urgent_work(); };
  top_ = git_.scan->top();
  std::string outer;
  for (const auto& [path, kind] : git_.configured) {
    const auto holds_it = [&inner = path](const auto& folder) {
      return is_within(inner, folder.second.path);
    };
    if (std::ranges::any_of(guarded_, holds_it) || !is_writable(path)) continue;
    if (!outer.empty() && is_within(path, outer)) continue;
    if (kind == ConfiguredPath::kProgram) outer = path;
    configured_.emplace(path, kind);
    quarantine_.supervise(path);
    check_path(path, kind);
    if (contains(git_.absent_controls, path)) mark_exposed(path);
  }
  check_found({git_.found_trees, git_.found_bare});
  pass_ = Pass::kLive;
  if (failure_) std::rethrow_exception(failure_);
}

std::string GitSanitizer::now(const std::string& path) const {
  return is_within(path, workspace_) ? rebase_path(path, workspace_, workspace_now_) : path;
}

std::string GitSanitizer::at_start(const std::string& path) const {
  return is_within(path, workspace_now_) ? rebase_path(path, workspace_now_, workspace_) : path;
}

std::vector<int> GitSanitizer::descriptors() const {
  std::vector<int> kept{git_.scan ? git_.scan->top() : -1};
  for (const auto& entry : guarded_) kept.push_back(entry.second.held.get());
  return kept;
}

bool GitSanitizer::is_writable(const std::string& path) const {
  return is_within_any(path, writable_) && !is_exempt(path);
}

bool GitSanitizer::is_guarded(const struct stat& folder) const {
  return guarded_.contains({folder.st_dev, folder.st_ino});
}

bool GitSanitizer::is_guarded(const std::string& path) const {
  for (std::string folder = now(path); folder.size() > 1;
       folder = std::string(parent_path(folder))) {
    struct stat status {};
    if (lstat(folder.c_str(), &status) == 0 && is_guarded(status)) return true;
  }
  return false;
}

UntrustedEntry GitSanitizer::reach(const std::string& path) const {
  // Outside the workspace there are only git folders, which the command cannot move.
  std::string top = workspace_;
  for (const auto& entry : git_.contents) {
    if (!is_within(path, top) && is_within(path, entry.first)) top = entry.first;
  }
  if (!is_within(path, top)) return {Fd(), path, "."};
  const Fd outside = top == workspace_ ? Fd() : open_file(top, O_RDONLY | O_DIRECTORY);
  UntrustedEntry entry = UntrustedEntry::of_folder(outside ? outside.get() : top_, top);
  for (const auto name : split(std::string_view(path).substr(top.size()), '/')) {
    if (entry.type() == S_IFDIR) entry = entry.child(std::string(name));
  }
  return entry;
}

UntrustedEntry GitSanitizer::entry_at(const std::string& path) const {
  UntrustedEntry entry = reach(path);
  return entry.path() == path ? std::move(entry) : UntrustedEntry(Fd(), path, ".");
}

void GitSanitizer::mark_exposed(const std::string& path) {
  if (configured_.contains(path)) exposed_.insert(path);
}

void GitSanitizer::mark_all_exposed() {
  for (const auto& entry : configured_) exposed_.insert(entry.first);
}

void GitSanitizer::check_configured(const std::string& path) {
  if (exposed_.contains(path)) attempt([&] { check_path(path, configured_.at(path)); });
}

void GitSanitizer::check_path(const std::string& path, ConfiguredPath::Kind kind) {
  const UntrustedEntry entry = reach(path);
  if (entry.path() == path) return check_entry(entry, kind);
  // The path was free of symlinks, so one on the way is new.
  if (entry.type() != S_IFLNK || pass_ == Pass::kRemember) return;
  quarantine_.set_aside(entry);
  if (pass_ == Pass::kLive) entry.make_folder();  // or the command could make it again at once
}

void GitSanitizer::check_entry(const UntrustedEntry& entry, ConfiguredPath::Kind kind) {
  if (pass_ == Pass::kRemember) return quarantine_.remember(entry);
  if (kind == ConfiguredPath::kProgram) return quarantine_.undo_programs(entry);
  const std::string folder(parent_path(entry.path()));
  quarantine_.undo_config(entry, [&](const auto& one) { return names_own_tree(one, folder); });
}

// The command can make one part of a check fail, and the other parts must still be done.
void GitSanitizer::attempt(const std::function<void()>& part) {
  try {
    part();
  } catch (const std::exception&) {
    if (!failure_ && pass_ != Pass::kLive) failure_ = std::current_exception();
  }
}

void GitSanitizer::check_all(const std::function<void()>& urgent_work) {
  if (!has_work()) return;
  quarantine_.forget_checked_files();
  urgent_work_ = urgent_work;
  for (const auto& path : std::set(exposed_)) check_configured(path);
  attempt([&] { check_found(scan()); });
  urgent_work_ = {};
  if (interruption_) std::rethrow_exception(std::exchange(interruption_, {}));
}

void GitSanitizer::finish() {
  if (!has_work()) return;
  pass_ = Pass::kLast;
  quarantine_.forget_checked_files();
  // A folder that the command made unreadable gets its permissions back until the check is over.
  std::vector<std::pair<std::string, mode_t>> opened;
  std::set<std::string> tried(git_.found_closed.begin(), git_.found_closed.end());
  const mode_t top_mode = status_of(top_).st_mode & 07777;
  if ((~top_mode & (S_IRUSR | S_IXUSR)) != 0) fchmod(top_, top_mode | S_IRUSR | S_IXUSR);
  FolderScan::Found found;
  for (size_t before = SIZE_MAX; before != tried.size();) {
    before = tried.size();
    attempt([&] { found = scan(); });
    for (const auto& path : found.closed) {
      if (!tried.insert(path).second || !is_writable(join_path(workspace_, path))) continue;
      attempt([&] {
        const mode_t mode = entry_at(join_path(workspace_, path)).status().st_mode & 07777;
        check(fchmodat(top_, path.c_str(), mode | S_IRWXU, AT_SYMLINK_NOFOLLOW), "open", path);
        opened.emplace_back(path, mode);
      });
    }
  }
  for (const auto& path : exposed_) check_configured(path);
  check_found(found);
  restore_checked_out();
  mark_new_repositories(found);
  for (auto folder = opened.rbegin(); folder != opened.rend(); ++folder)
    attempt([&] {
      check(fchmodat(top_, folder->first.c_str(), folder->second, AT_SYMLINK_NOFOLLOW), "close",
            folder->first);
    });
  git_.scan->save();
  if (failure_) std::rethrow_exception(failure_);
}

void GitSanitizer::mark_new_repositories(const FolderScan::Found& found) {
  const auto mark = [&](const Strings& paths, const Strings& old, std::string_view git_folder) {
    const std::set<std::string_view> known(old.begin(), old.end());
    for (const auto& path : paths) {
      const std::string folder = concat(join_path(workspace_, path), git_folder);
      const bool is_in_git_folder = concat("/", path, "/").find("/.git/") != kNotFound;
      if (folder == workspace_ || is_in_git_folder || known.contains(path) ||
          !is_writable(folder) || is_guarded(folder))
        continue;
      attempt([&] {
        const UntrustedEntry git = entry_at(folder);
        if (git.child("HEAD").type() != 0 && git.child("refs").type() == S_IFDIR)
          git.child(path.empty() ? kBegunByCommand : kMadeByCommand).make_file("", 0644);
      });
    }
  };
  // A repository that an earlier command made was writable, so its mark may have been removed.
  std::set<std::string_view> users;
  for (const HostPath& folder : git_.folders) users.insert(folder.real);
  Strings old_trees = git_.found_trees;
  std::erase_if(old_trees, [&](const std::string& path) {
    return !path.empty() && !users.contains(join_path(workspace_, path) + "/.git");
  });
  mark(found.trees, old_trees, "/.git");
  mark(found.bare, git_.found_bare, "");
}

Strings GitSanitizer::learn_configured(const std::string& tree) {
  Resolver resolver;
  const HostPath* own = git_folder_named_by(resolver, now(tree));
  if (!own || !is_guarded(at_start(own->real))) return {};
  const GitFolders folders{*own, common_folder_of(resolver, *own)};
  Strings learnt;
  for (const auto& [found, kind] : ConfiguredPaths(resolver, caller_).find(now(tree), &folders)) {
    std::string path = at_start(found.real);
    // A symlink there may be the command's, and is about to be undone.
    const auto is_doubtful = [&](const Link& link) {
      return is_within_any(at_start(link.path), exposed_);
    };
    if (std::ranges::any_of(found.links, is_doubtful)) continue;
    const auto holds_it = [&](const auto& other) { return is_within(path, other.first); };
    if (!is_within(path, workspace_) || !is_writable(path) ||
        std::ranges::any_of(configured_, holds_it) || is_guarded(path)) {
      continue;
    }
    configured_.emplace(path, kind);
    quarantine_.supervise(path);
    quarantine_.remember(entry_at(path));
    learnt.push_back(std::move(path));
  }
  return learnt;
}

void GitSanitizer::remember_guarded(const std::function<bool(const std::string&)>& is_guard_up) {
  for (const auto& entry : configured_) {
    if (exposed_.contains(entry.first)) continue;
    GitQuarantine fresh;
    attempt([&] { fresh.remember(entry_at(entry.first)); });
    if (is_guard_up(entry.first)) quarantine_.merge(std::move(fresh));
  }
  for (const auto& entry : guarded_) {
    attempt([&] {
      const auto folder = UntrustedEntry::of_folder(entry.second.held.get(), entry.second.path);
      for (const char* name : {"config", "config.worktree", "hooks"})
        quarantine_.remember(folder.child(name));
    });
  }
}

}  // namespace cordon
