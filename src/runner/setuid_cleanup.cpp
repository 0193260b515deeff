#include "runner/setuid_cleanup.hpp"

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {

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

}  // namespace cordon
