#include "runner/aftercare.hpp"

#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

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

void set_aside_git_controls(const Policy& policy, const HostFacts& facts) {
  if (policy.workspace.mode != WorkspaceMode::kWrite) return;
  for (const auto& path : facts.git.absent_controls) {
    const auto holds = [&](const HostPath& folder) { return is_within(path, folder.real); };
    const bool writes_git =
        policy.workspace.git == GitAccess::kWrite || policy.backend == BackendKind::kLandlock;
    const bool is_git_data = std::any_of(facts.git.folders.begin(), facts.git.folders.end(), holds);
    if (is_git_data ? writes_git : holds(*facts.workspace)) {
      set_aside_git_control(path);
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
}

}  // namespace cordon
