#include "confine/lockdown.hpp"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "confine/landlock_abi.hpp"
#include "confine/mount_api.hpp"
#include "host/mounts.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

// The kernel shows this memory as /proc/self/cmdline.
std::span<char> command_line;

// The C library calls a constructor with the arguments of main.
[[gnu::constructor]] void find_command_line(int count, char** words) {
  if (count > 0) command_line = {words[0], std::strchr(words[count - 1], '\0') + 1};
}

void allow_beneath(const Fd& ruleset, const std::string& path, uint64_t access) {
  const Fd place = find_exact(AT_FDCWD, path);
  if (!place && errno == ENOENT) return;  // it is hidden
  if (!place) throw_errno("open", path);
  const landlock_path_beneath_attr rule{access, place.get()};
  check(syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
        "add a Landlock rule for", path);
}

// A read-only mount keeps every other kind of file from being written. So the rules allow writing
// wherever the mounts and the command's descriptors do, and change nothing but that.
void allow_writing_where_mounted_so(const Fd& ruleset) {
  const auto allow = [&](int place) {
    const landlock_path_beneath_attr rule{LANDLOCK_ACCESS_FS_WRITE_FILE, place};
    // Pipes and sockets are in no folder, and need no rule.
    if (syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0 &&
        errno != EBADFD) {
      throw_errno("add a Landlock rule for writing");
    }
  };
  for (const HostMount& mount : host_mounts()) {
    const Fd place = find_exact(AT_FDCWD, mount.path);
    struct statvfs system {};
    if (!place || fstatvfs(place.get(), &system) < 0) continue;  // it is covered, or closed
    // A device is written through a read-only mount. Only an engine's root lacks nodev otherwise.
    const bool has_devices = (system.f_flag & ST_NODEV) == 0 && mount.path != "/";
    if ((system.f_flag & ST_RDONLY) == 0 || has_devices) allow(place.get());
  }
  for (const auto& name : list_folder("/proc/self/fd")) {
    const int fd = std::stoi(name);
    const int flags = fcntl(fd, F_GETFL);
    if (flags >= 0 && ((flags & O_ACCMODE) != O_RDONLY || S_ISDIR(status_of(fd).st_mode)))
      allow(fd);
  }
}

long try_to_load(std::span<const sock_filter> program, uint64_t flags) {
  const sock_fprog filter{static_cast<uint16_t>(program.size()),
                          const_cast<sock_filter*>(program.data())};
  // Before Linux 5.16 a filter would also switch on slow mitigations that guard only the command.
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW | flags,
                 &filter);
}

}  // namespace

void load_filter(std::span<const sock_filter> program) {
  check(try_to_load(program, 0), "load the seccomp filter");
}

Fd load_listening_filter(std::span<const sock_filter> program) {
  // Since Linux 5.19, a call that the supervisor has taken need not be interrupted by a signal.
  long listener = try_to_load(
      program, SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
  if (listener < 0 && errno == EINVAL) {
    listener = try_to_load(program, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  }
  Fd owned(check(listener, "watch the command's system calls"));
  // Since Linux 6.6, a call and its answer can take turns on one CPU, which is far quicker.
  constexpr unsigned long kSetFlags = SECCOMP_IOW(4, uint64_t);
  constexpr uint64_t kSynchronousWakeUp = 1;
  ioctl(owned.get(), kSetFlags, kSynchronousWakeUp);
  return owned;
}

Fd open_message_queues(int pidfd) try {
  check(setns(pidfd, CLONE_NEWIPC), "join the command's namespaces");
  return new_mount("mqueue", {}, 0);
} catch (const SystemError& error) {
  if (error.code() != ENODEV) throw;
  return {};  // this kernel has none
}

void restrict_sockets(const SocketRules& rules, bool only_own_programs) {
  const uint64_t execute = only_own_programs ? LANDLOCK_ACCESS_FS_EXECUTE : 0;
  landlock::Ruleset handled;
  handled.handled_access_fs = execute;
  if (rules.refuse_host_paths) handled.handled_access_fs |= landlock::kResolveUnix;
  if (rules.refuse_read_only_fifos) handled.handled_access_fs |= LANDLOCK_ACCESS_FS_WRITE_FILE;
  const bool has_file_rules = handled.handled_access_fs != 0;
  if (!has_file_rules && !rules.refuse_host_abstract) return;
  if (has_file_rules) handled.handled_access_fs |= landlock::kRefer;
  if (rules.refuse_host_abstract) handled.scoped = landlock::kScopeAbstractSockets;
  const Fd ruleset(check(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0),
                         "make a Landlock ruleset"));
  // Any ruleset on files forbids moving one to another folder, unless it says otherwise.
  if (has_file_rules) allow_beneath(ruleset, "/", landlock::kRefer | execute);
  if (rules.refuse_host_paths) {
    for (const auto& path : rules.allowed_paths)
      allow_beneath(ruleset, path, landlock::kResolveUnix);
  }
  if (rules.refuse_read_only_fifos) allow_writing_where_mounted_so(ruleset);
  check(syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "apply the Landlock ruleset");
}

void set_rlimits(const std::map<std::string, uint64_t>& rlimits) {
  for (const auto& [name, value] : rlimits) {
    const auto resource = static_cast<__rlimit_resource>(rlimit_resource(name));
    rlimit limit{value, value};
    if (value == kNoLimit) {
      // The command gets as much as the caller itself may have.
      check(getrlimit(resource, &limit), "read the rlimit", name);
      limit.rlim_cur = limit.rlim_max;
    }
    check(setrlimit(resource, &limit), "set the rlimit", name);
  }
}

void wipe_command_line() {
  constexpr std::string_view kTitle = "cordon";
  std::fill(command_line.begin(), command_line.end(), '\0');
  if (command_line.size() < kTitle.size() + 2) return;
  kTitle.copy(command_line.data(), kTitle.size());
  // The kernel then stops at the first NUL, so that not even the length shows.
  command_line.back() = ' ';
}

}  // namespace cordon
