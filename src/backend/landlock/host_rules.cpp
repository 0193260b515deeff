#include "backend/landlock/host_rules.hpp"

#include <dirent.h>
#include <sys/syscall.h>

#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/landlock_abi.hpp"
#include "confine/mount_api.hpp"

namespace cordon {
namespace {

constexpr uint64_t kFirstRights = landlock::kRefer - 1;
constexpr uint64_t kReading =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kFileRights = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |
                                 LANDLOCK_ACCESS_FS_WRITE_FILE | landlock::kTruncate |
                                 landlock::kDeviceIoctl | landlock::kResolveUnix;

uint64_t known_rights(int abi) {
  return kFirstRights | (abi >= 2 ? landlock::kRefer : 0) | (abi >= 3 ? landlock::kTruncate : 0) |
         (abi >= 5 ? landlock::kDeviceIoctl : 0) | (abi >= 9 ? landlock::kResolveUnix : 0);
}

uint64_t rights_of(Right right) {
  switch (right) {
    case Right::kList:
      return LANDLOCK_ACCESS_FS_READ_DIR;
    case Right::kRead:
    case Right::kReadPublic:
      return kReading;
    case Right::kWrite:
      return (kFirstRights | landlock::kRefer | landlock::kTruncate) &
             ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK);
    case Right::kDevice:
      return kReading | LANDLOCK_ACCESS_FS_WRITE_FILE | landlock::kDeviceIoctl;
    case Right::kSocket:
      return landlock::kResolveUnix;
  }
  return 0;
}

// Gives each entry's path and mode, which is 0 if unknown. It skips symlinks with no call to stat,
// because most of /etc is symlinks.
std::vector<std::pair<std::string, mode_t>> entries_but_links(const std::string& folder) {
  std::vector<std::pair<std::string, mode_t>> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  for (const dirent* entry = nullptr; stream && (errno = 0, entry = readdir(stream.get()));) {
    const std::string_view name = entry->d_name;
    if (entry->d_type == DT_LNK || name == "." || name == "..") continue;
    struct stat status {};
    fstatat(dirfd(stream.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
    if (!S_ISLNK(status.st_mode)) entries.emplace_back(join_path(folder, name), status.st_mode);
  }
  if (errno != 0) expect_absent(folder);
  return entries;
}

bool is_public(mode_t mode) {
  const mode_t open_to_all = S_ISDIR(mode) ? S_IROTH | S_IXOTH : S_IROTH;
  return (mode & open_to_all) == open_to_all;
}

// A gap is what is left out beneath a folder. If only files are, the folder may still be listed. If
// a folder is, the right to list would show the names in that one too.
enum class Gap { kNone, kFile, kFolder };

Gap gap_of(mode_t mode) { return S_ISDIR(mode) ? Gap::kFolder : Gap::kFile; }

Gap holes_beneath(const HostRules& rules, const std::string& folder) {
  const std::string prefix = folder == "/" ? folder : folder + "/";
  Gap gap = Gap::kNone;
  for (auto hole = rules.holes.lower_bound(prefix);
       gap != Gap::kFolder && hole != rules.holes.end() && hole->starts_with(prefix); ++hole) {
    struct stat status {};
    lstat(hole->c_str(), &status);
    gap = gap_of(status.st_mode);
  }
  return gap;
}

// Visits nothing if there is no gap, since one rule for this folder or one above it is then enough.
Gap visit_around_gaps(const HostRules& rules, Right right, const std::string& folder,
                      const RuleVisitor& visit) {
  const bool only_public = right == Right::kReadPublic;
  Gap gap = holes_beneath(rules, folder);
  if (gap == Gap::kNone && !only_public) return gap;
  Strings whole;
  for (auto& [path, mode] : entries_but_links(folder)) {
    if (rules.holes.contains(path)) continue;
    const bool is_private = only_public && !is_public(mode);
    const Gap within = is_private      ? gap_of(mode)
                       : S_ISREG(mode) ? Gap::kNone
                                       : visit_around_gaps(rules, right, path, visit);
    if (within == Gap::kNone) whole.push_back(std::move(path));
    gap = std::max(gap, within);
  }
  if (gap == Gap::kNone) return gap;
  if (gap == Gap::kFile) visit(Right::kList, folder);
  for (const auto& path : whole) visit(right, path);
  return gap;
}

}  // namespace

void for_each_rule(const HostRules& rules, const RuleVisitor& visit) {
  for (const auto& [right, path] : rules.paths) {
    const bool is_whole = right == Right::kWrite || right == Right::kSocket;
    if (is_whole || visit_around_gaps(rules, right, path, visit) == Gap::kNone) visit(right, path);
  }
}

void add_rule(const Fd& ruleset, int abi, Right right, int place) {
  const uint64_t possible =
      known_rights(abi) & (S_ISDIR(status_of(place).st_mode) ? ~0ULL : kFileRights);
  const landlock_path_beneath_attr rule{rights_of(right) & possible, place};
  check(syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
        "add a Landlock rule");
}

Fd make_ruleset(const HostRules& rules) {
  landlock::Ruleset handled{known_rights(rules.abi)};
  if (rules.guards_signals()) {
    handled.scoped = landlock::kScopeAbstractSockets | landlock::kScopeSignals;
  }
  return Fd(check(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0),
                  "make a Landlock ruleset"));
}

void add_paths(const Fd& ruleset, const HostRules& rules) {
  for_each_rule(rules, [&](Right right, const std::string& path) {
    if (const Fd place = find_exact(AT_FDCWD, path)) {
      add_rule(ruleset, rules.abi, right, place.get());
    } else if (errno != ENOENT && errno != EACCES) {
      throw_errno("open", path);
    }
  });
}

void enter_ruleset(const Fd& ruleset) {
  check(syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "apply the Landlock ruleset");
}

}  // namespace cordon
