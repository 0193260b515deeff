#include "runner/hung_mounts.hpp"

#include <sys/statvfs.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
#include "base/process.hpp"
#include "base/setup_bounds.hpp"
#include "base/units.hpp"
#include "host/facts.hpp"
#include "host/mounts.hpp"
#include "host/resolve.hpp"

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
  // The set-up walks the workspace later. The kernel never answers statfs from a cache.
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

}  // namespace

void probe_for_hung_mounts(const Policy& policy, const Caller& caller, uint64_t deadline_ms) {
  const Strings mounts = mounts_with_a_server();
  if (mounts.empty()) return;
  Pipe life = make_pipe();
  // The set-up itself meets any error again, and reports it.
  Process child = Process::fork("start a process", [&] {
    // It may stay behind, and must then keep no reader of the caller's output waiting.
    part_from_parent({life.write.get()});
    look_at_host(policy, caller, mounts);
  });
  life.write.reset();
  const bool in_time = wait_until_ready({life.read.get(), POLLIN}, deadline_ms);
  child.signal(SIGKILL);
  child.wait_unless_stuck(500);
  if (!in_time) throw SetupStopped(SetupStopped::kTime);
}

}  // namespace cordon
