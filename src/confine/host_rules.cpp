#include "confine/host_rules.hpp"

#include <sys/syscall.h>

#include "base/error.hpp"
#include "base/file.hpp"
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

}  // namespace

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
  for (const auto& [right, path] : rules.paths) {
    if (const Fd place = find_exact(AT_FDCWD, path)) {
      add_rule(ruleset, rules.abi, right, place.get());
    } else if (errno != ENOENT && errno != EACCES) {
      throw_errno("open", path);
    }
  }
}

void enter_ruleset(const Fd& ruleset) {
  check(syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "apply the Landlock ruleset");
}

}  // namespace cordon
