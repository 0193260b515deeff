#include "runner/aftercare.hpp"

#include <cstdio>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"

namespace cordon {
namespace {

// Renamed, not removed: the user may have made it on the host in the meantime.
void set_aside(const std::string& path) {
  const std::string folder(parent_path(path));
  struct stat status {};
  if (stat(folder.c_str(), &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU) {
    check(chmod(folder.c_str(), (status.st_mode & 07777) | S_IRWXU), "open", folder);
  }
  if (!path_exists(path)) return;
  std::string aside = concat(folder, "/", base_name(path).substr(0, 200), ".made-in-sandbox");
  if (path_exists(aside)) aside += "." + random_name();
  check(rename(path.c_str(), aside.c_str()), "set aside", path);
  say(concat("renamed ", quote(path), " to ", quote(base_name(aside)),
             ", since git would now obey it; review it before you rename it back"));
}

void set_aside_git_control(const std::string& path) {
  Resolver resolver;
  const HostPath& found = resolver.resolve(path);
  // It was free of symlinks, so one on the way is the command's.
  if (!found.links.empty()) return set_aside(found.links.front().path);
  if (found.error == EACCES) {
    const HostPath& closed = resolver.nearest_open(found);
    check(chmod(closed.real.c_str(), (closed.mode & 07777) | S_IRWXU), "open", closed.real);
    return set_aside_git_control(path);
  }
  if (found.exists()) set_aside(path);
}

bool is_git_data(std::string_view path, const HostFacts& facts) {
  return std::any_of(facts.git.folders.begin(), facts.git.folders.end(),
                     [&](const HostPath& folder) { return is_within(path, folder.real); });
}

bool writes_git(const Policy& policy, const HostFacts& facts) {
  const auto opens_git = [&](const FoundGrant& grant) {
    return grant.kind == GrantKind::kWrite && is_git_data(grant.source.real, facts);
  };
  return policy.workspace.git == GitAccess::kWrite || policy.backend == BackendKind::kLandlock ||
         std::any_of(facts.grants.begin(), facts.grants.end(), opens_git);
}

// A grant of exactly this path lifts its guard.
bool is_granted(std::string_view path, const HostFacts& facts) {
  return std::any_of(facts.grants.begin(), facts.grants.end(), [&](const FoundGrant& grant) {
    return grant.kind == GrantKind::kWrite && grant.source.real == path;
  });
}

// The host's `git status` obeys the settings of any repository that an index names as a submodule.
Strings new_submodules(const Checkout& checkout, const HostFacts& facts,
                       const std::set<std::string_view>& guarded_trees) {
  // An index that cannot be looked through is set aside itself.
  std::string index = join_path(checkout.git_folder, "index");
  if (access(index.c_str(), R_OK) < 0) return {std::move(index)};
  try {
    Resolver resolver;
    Strings planted;
    for (const auto& path : indexed_submodules(checkout)) {
      // Git follows no symlink to a submodule.
      const HostPath& tree = resolver.resolve(checkout.tree, path);
      if (tree.links.empty() && is_within(tree.real, facts.workspace->real) &&
          !guarded_trees.contains(tree.real) && !is_granted(tree.real, facts)) {
        planted.push_back(join_path(tree.real, ".git"));
      }
    }
    return planted;
  } catch (const Refusal&) {
    return {std::move(index)};
  }
}

// The working trees that git obeyed already, and whose .git the command could not change.
std::set<std::string_view> guarded_trees(const HostFacts& facts) {
  std::set<std::string_view> trees{facts.workspace->real};
  for (const Checkout& checkout : facts.git.checkouts) trees.insert(checkout.tree);
  for (const HostPath& control : facts.git.controls) {
    if (base_name(control.real) == ".git") trees.insert(parent_path(control.real));
  }
  for (const auto& tree : facts.git.bystanders) trees.erase(tree);  // an earlier run's, perhaps
  return trees;
}

void clear_setuid_bits(const Policy& policy, const HostFacts& facts, time_t since) {
  constexpr mode_t kBits = S_ISUID | S_ISGID;
  constexpr time_t kCoarsestClock = 2;
  const auto visit = [&](int folder, const std::string& name) {
    struct stat status {};
    if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return Fd();
    if (S_ISDIR(status.st_mode)) return open_file(name, O_DIRECTORY | O_NOFOLLOW, 0, folder);
    if ((status.st_mode & kBits) != 0 && status.st_ctime >= since - kCoarsestClock) {
      check(fchmodat(folder, name.c_str(), status.st_mode & 0777, AT_SYMLINK_NOFOLLOW),
            "clear the setuid bit of", name);
    }
    return Fd();
  };
  const auto clear = [&](const HostPath& top) { walk_tree(top.real, AT_FDCWD, {visit}); };
  if (facts.workspace && policy.workspace.mode == WorkspaceMode::kWrite) clear(*facts.workspace);
  if (facts.state) clear(*facts.state);
  for (const auto& grant : facts.grants) {
    if (grant.kind == GrantKind::kWrite || grant.kind == GrantKind::kSocket) clear(grant.source);
  }
  if (policy.workspace.git != GitAccess::kWrite) return;
  for (const auto& folder : facts.git.folders) clear(folder);
}

// Differs once the entry is another. With `deep`, also once it or anything in it has been changed.
std::string stamp_of(const std::string& path, bool deep) {
  struct stat status {};
  if (lstat(path.c_str(), &status) < 0) return "";
  std::string stamp = concat(status.st_ino, " ");
  if (!deep) return stamp;
  if (!S_ISDIR(status.st_mode))
    return concat(stamp, status.st_mode, read_if_regular(path).value_or(""));
  Strings names = list_folder(path);
  std::sort(names.begin(), names.end());
  stamp += concat(status.st_mode);
  for (const auto& name : names) {
    const std::string entry = join_path(path, name);
    stamp +=
        concat("/", name, "/", access(entry.c_str(), X_OK), read_if_regular(entry).value_or(""));
  }
  return stamp;
}

}  // namespace

Aftercare::Aftercare(const Policy& policy, const HostFacts& facts)
    : policy_(policy), facts_(facts) {
  if (policy.backend != BackendKind::kLandlock || policy.workspace.mode != WorkspaceMode::kWrite)
    return;
  for (const auto& folder : facts.git.folders)
    originals_.push_back({folder.real, stamp_of(folder.real, false)});
  for (const auto& control : facts.git.controls) {
    if (is_granted(control.real, facts)) continue;
    originals_.push_back(
        {control.real, stamp_of(control.real, true), true, read_if_regular(control.real)});
  }
}

void Aftercare::carry_out(bool may_have_setuid_files) const {
  // The command can make one part fail, which must not spare it the others.
  std::exception_ptr failure;
  const auto attempt = [&](const std::function<void()>& part) {
    try {
      part();
    } catch (const std::exception&) {
      if (!failure) failure = std::current_exception();
    }
  };
  for (const auto& original : originals_) attempt([&] { restore(original); });
  if (may_have_setuid_files) attempt([&] { clear_setuid_bits(policy_, facts_, started_); });
  if (facts_.workspace && policy_.workspace.mode == WorkspaceMode::kWrite) {
    const bool git_was_open = writes_git(policy_, facts_);
    const auto set_all_aside = [&](const Strings& paths) {
      for (const auto& path : paths) attempt([&] { set_aside_git_control(path); });
    };
    set_all_aside(absent_controls(git_was_open));
    const auto guarded = git_was_open ? guarded_trees(facts_) : std::set<std::string_view>();
    for (const Checkout& checkout : facts_.git.checkouts) {
      if (git_was_open) attempt([&] { set_all_aside(new_submodules(checkout, facts_, guarded)); });
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void Aftercare::restore(const Original& original) {
  if (stamp_of(original.path, original.is_control) == original.stamp) return;
  set_aside_git_control(original.path);
  const HostPath folder = Resolver().resolve(std::string(parent_path(original.path)));
  if (original.text && folder.is_folder()) AtomicFile(original.path).commit(*original.text);
}

// Those that the command could have made.
Strings Aftercare::absent_controls(bool git_was_open) const {
  Strings paths = facts_.git.absent_controls;
  std::erase_if(paths, [&](const std::string& path) {
    if (is_git_data(path, facts_)) return !git_was_open;
    return !is_within(path, facts_.workspace->real) ||
           (base_name(path) == ".git" && is_granted(parent_path(path), facts_));
  });
  return paths;
}

}  // namespace cordon
