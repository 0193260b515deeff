#include "confine/lockdown.hpp"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstring>

#include "base/error.hpp"
#include "confine/landlock_abi.hpp"
#include "confine/mount_api.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

// The memory that the kernel shows as /proc/self/cmdline.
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

void restrict_sockets(const SocketRules& rules) {
  if (!rules.refuse_host_paths && !rules.refuse_host_abstract) return;
  landlock::Ruleset handled;
  if (rules.refuse_host_paths)
    handled.handled_access_fs = landlock::kResolveUnix | landlock::kRefer;
  if (rules.refuse_host_abstract) handled.scoped = landlock::kScopeAbstractSockets;
  const Fd ruleset(check(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0),
                         "make a Landlock ruleset"));
  if (rules.refuse_host_paths) {
    // Any ruleset on files forbids moving one to another folder, unless it says otherwise.
    allow_beneath(ruleset, "/", landlock::kRefer);
    for (const auto& path : rules.allowed_paths)
      allow_beneath(ruleset, path, landlock::kResolveUnix);
  }
  check(syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "apply the Landlock ruleset");
}

void set_rlimits(const std::map<std::string, uint64_t>& rlimits) {
  for (const auto& [name, value] : rlimits) {
    const auto resource = static_cast<__rlimit_resource>(rlimit_resource(name));
    rlimit limit{value, value};
    if (value == kNoLimit) {
      // As much as the caller itself may have.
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

void close_all_but(std::vector<int> kept) {
  std::sort(kept.begin(), kept.end());
  unsigned first = 0;
  for (const int number : kept) {
    if (number < 0) continue;
    if (static_cast<unsigned>(number) > first) {
      check(close_range(first, number - 1, 0), "close descriptors");
    }
    first = number + 1;
  }
  check(close_range(first, ~0U, 0), "close descriptors");
}

}  // namespace cordon
