#include "runner/aftercare.hpp"

#include <cstdio>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/git_index.hpp"

namespace cordon {
namespace {

// Renamed, not removed: the user may have made it on the host in the meantime.
void set_aside(const std::string& path) {
  const std::string folder(parent_path(path));
  const std::string aside = path + ".made-in-sandbox";
  struct stat status {};
  if (stat(folder.c_str(), &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU) {
    check(chmod(folder.c_str(), (status.st_mode & 07777) | S_IRWXU), "open", folder);
  }
  if (!path_exists(path)) return;
  remove_tree(aside);
  check(rename(path.c_str(), aside.c_str()), "set aside", path);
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

bool writes_git(const Policy& policy) {
  return policy.workspace.git == GitAccess::kWrite || policy.backend == BackendKind::kLandlock;
}

void set_aside_git_controls(const Policy& policy, const HostFacts& facts) {
  if (policy.workspace.mode != WorkspaceMode::kWrite) return;
  for (const auto& path : facts.git.absent_controls) {
    if (is_git_data(path, facts) ? writes_git(policy) : is_within(path, facts.workspace->real)) {
      set_aside_git_control(path);
    }
  }
}

// An index that cannot be looked through is set aside itself.
Strings submodules_of(const std::string& git_folder) {
  const std::string index = join_path(git_folder, "index");
  try {
    if (access(index.c_str(), R_OK) == 0) {
      // Read with the wrong size of hash, SHA-1's or SHA-256's, an index names nothing real.
      Strings paths = indexed_submodules(git_folder, 20);
      for (auto& path : indexed_submodules(git_folder, 32)) paths.push_back(std::move(path));
      return paths;
    }
  } catch (const Refusal&) {
    // It is past the limits.
  }
  set_aside_git_control(index);
  return {};
}

// The host's `git status` obeys the settings of any repository that an index names as a submodule.
void set_aside_new_submodules(const Policy& policy, const HostFacts& facts) {
  if (policy.workspace.mode != WorkspaceMode::kWrite || !writes_git(policy) || !facts.workspace)
    return;
  const std::string& workspace = facts.workspace->real;
  std::set<std::string> guarded_trees{workspace};
  for (const auto* paths : {&facts.git.folders, &facts.git.controls}) {
    for (const HostPath& path : *paths) {
      if (base_name(path.real) == ".git") guarded_trees.emplace(parent_path(path.real));
    }
  }
  Resolver resolver;
  for (const auto& tree : guarded_trees) {
    const auto folders = find_git_folders(resolver, tree);
    if (!folders || !is_within(tree, workspace) || !is_git_data(folders->own.real, facts)) continue;
    for (const auto& path : submodules_of(folders->own.real)) {
      const HostPath& found = resolver.resolve(tree, path);
      if (is_within(found.real, workspace) && !guarded_trees.contains(found.real)) {
        set_aside_git_control(join_path(found.real, ".git"));
      }
    }
  }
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
    originals_.push_back(
        {control.real, stamp_of(control.real, true), true, read_if_regular(control.real)});
  }
}

void Aftercare::carry_out(bool may_have_setuid_files) const {
  for (const auto& original : originals_) {
    if (stamp_of(original.path, original.is_control) == original.stamp) continue;
    set_aside_git_control(original.path);
    const HostPath folder = Resolver().resolve(std::string(parent_path(original.path)));
    if (original.text && folder.is_folder()) AtomicFile(original.path).commit(*original.text);
  }
  if (may_have_setuid_files) clear_setuid_bits(policy_, facts_, started_);
  set_aside_git_controls(policy_, facts_);
  set_aside_new_submodules(policy_, facts_);
}

}  // namespace cordon
