#include "runner/rehearsal.hpp"

#include <poll.h>
#include <sys/statvfs.h>

#include <climits>
#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/setup_bounds.hpp"
#include "base/units.hpp"
#include "host/facts.hpp"
#include "host/mounts.hpp"
#include "host/resolve.hpp"
#include "supervise/forked_child.hpp"
#include "supervise/stuck_child.hpp"

namespace cordon {
namespace {

// The kernel serves these itself, from memory or from a disk.
constexpr std::string_view kLocalTypes =
    "bcachefs btrfs devpts devtmpfs erofs exfat ext2 ext3 ext4 f2fs hugetlbfs mqueue nsfs overlay "
    "proc ramfs rootfs squashfs sysfs tmpfs vfat xfs zfs";

Strings mounts_with_a_server() {
  const auto local = split(kLocalTypes, ' ');
  Strings paths;
  for (auto& mount : parse_mountinfo(read_if_regular("/proc/self/mountinfo").value_or(""))) {
    if (contains(local, mount.type) || is_within(mount.path, "/proc") ||
        is_within(mount.path, "/sys")) {
      continue;
    }
    paths.push_back(std::move(mount.path));
  }
  return paths;
}

void look_at_host(const Policy& asked, const Caller& caller, const Strings& mounts) {
  Resolver resolver;
  const Policy policy = resolve_policy(asked, caller, resolver).policy;
  const HostFacts facts = gather_facts(policy, caller, resolver);
  if (!facts.workspace) return;
  // Later steps go through the workspace. The kernel answers statfs from no cache.
  const std::string& workspace = facts.workspace->real;
  struct statvfs answer {};
  statvfs(workspace.c_str(), &answer);
  for (const auto& mount : mounts) {
    const auto hides = [&](const HostPath& hidden) { return is_within(mount, hidden.real); };
    if (is_within(mount, workspace) &&
        std::none_of(facts.hidden.begin(), facts.hidden.end(), hides)) {
      statvfs(mount.c_str(), &answer);
    }
  }
}

bool closes_in_time(const Fd& pipe, uint64_t deadline_ms) {
  for (uint64_t now = 0; (now = monotonic_ms()) < deadline_ms;) {
    pollfd end{pipe.get(), POLLIN};
    const auto left = static_cast<int>(std::min<uint64_t>(deadline_ms - now, INT_MAX));
    if (poll(&end, 1, left) > 0) return true;
  }
  return false;
}

}  // namespace

void rehearse_setup(const Policy& policy, const Caller& caller, uint64_t deadline_ms) {
  const Strings mounts = mounts_with_a_server();
  if (mounts.empty()) return;
  Pipe life = make_pipe();
  const pid_t child = check(fork(), "start a process");
  if (child == 0) {
    try {
      // It may stay behind, and must then keep no reader of the caller's output waiting.
      part_from_parent({life.write.get()});
      look_at_host(policy, caller, mounts);
    } catch (...) {
      // The set-up itself meets the same error, and reports it.
    }
    _exit(0);
  }
  life.write.reset();
  const bool in_time = closes_in_time(life.read, deadline_ms);
  kill(child, SIGKILL);
  reap_unless_stuck(child, 500);
  if (!in_time) throw SetupStopped(SetupStopped::kTime);
}

}  // namespace cordon
