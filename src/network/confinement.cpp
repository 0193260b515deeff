#include "network/confinement.hpp"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/path.hpp"
#include "confine/identity.hpp"
#include "confine/landlock_abi.hpp"
#include "confine/lockdown.hpp"
#include "host/kernel.hpp"
#include "host/resolver.hpp"
#include "plan/seccomp/filter_compiler.hpp"

namespace cordon {
namespace {

constexpr rlim_t kMostMemory = rlim_t{1} << 30;

void allow_calls(FilterCompiler& filter, std::string_view calls) {
  for (const auto call : split(calls, ' ')) filter.add(SCMP_ACT_ALLOW, call);
}

// These serve an event loop, and give it memory that cannot be executed.
FilterCompiler event_loop_filter() {
  FilterCompiler filter(SCMP_ACT_ERRNO(EPERM), /*with_32bit=*/false);
  allow_calls(
      filter,
      "read write close shutdown recvmsg epoll_ctl epoll_wait epoll_pwait epoll_pwait2 poll "
      "ppoll sched_yield clock_gettime gettimeofday time brk munmap mremap futex getrandom "
      "getpid restart_syscall exit exit_group");
  filter.add(SCMP_ACT_ALLOW, "mmap", {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}});
  return filter;
}

void load(const FilterCompiler& filter) {
  const FilterProgram program = filter.program();
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "confine the relay");
  load_filter(program);
}

// The host replaces these files when it changes networks, so their folders are what is allowed.
void restrict_to_resolver_files() {
  if (landlock_abi() == 0) return;
  const landlock::Ruleset handled{.handled_access_fs =
                                      LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR};
  const Fd ruleset(check(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0),
                         "confine the relay"));
  Resolver resolver;
  Strings folders{"/etc"};
  for (const char* file : {"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf"}) {
    folders.emplace_back(parent_path(resolver.resolve(file).real));
  }
  for (const std::string& path : folders) {
    const Fd folder(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder) continue;
    const landlock_path_beneath_attr rule{LANDLOCK_ACCESS_FS_READ_FILE, folder.get()};
    check(syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
          "confine the relay");
  }
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "confine the relay");
  check(syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "confine the relay");
}

}  // namespace

void forbid_inspection() { check(prctl(PR_SET_DUMPABLE, 0), "confine the relay"); }

void confine_interceptor() {
#ifndef __SANITIZE_ADDRESS__
  rlimit memory{};
  check(getrlimit(RLIMIT_DATA, &memory), "confine the relay");
  memory.rlim_cur = memory.rlim_max = std::min(memory.rlim_cur, kMostMemory);
  check(setrlimit(RLIMIT_DATA, &memory), "confine the relay");
#endif
  drop_capabilities();
  // It has no sendto or sendmsg, which can connect a socket anew.
  FilterCompiler filter = event_loop_filter();
  filter.add(SCMP_ACT_ALLOW, "setsockopt", {low_equals(1, SOL_SOCKET), low_equals(2, SO_LINGER)});
  load(filter);
}

void confine_relay() {
  restrict_to_resolver_files();
  FilterCompiler filter = event_loop_filter();
  allow_calls(filter,
              "accept4 bind listen connect getsockname getpeername getsockopt setsockopt sendto "
              "sendmsg recvfrom writev splice pipe2 dup fstat newfstatat lseek uname setns wait4");
  for (const uint32_t family : {AF_INET, AF_INET6}) {
    filter.add(SCMP_ACT_ALLOW, "socket", {low_equals(0, family)});
  }
  for (const uint32_t order : {F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_SETPIPE_SZ}) {
    filter.add(SCMP_ACT_ALLOW, "fcntl", {low_equals(1, order)});
  }
  for (const uint32_t order : {NS_GET_USERNS, unsigned{SIOCGIFINDEX}}) {
    filter.add(SCMP_ACT_ALLOW, "ioctl", {low_equals(1, order)});
  }
  filter.add(SCMP_ACT_ALLOW, "openat", {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, 0}});
  // This is how NetworkNamespace::visit() gets a child into a namespace.
  filter.add(SCMP_ACT_ALLOW, "clone", {{0, SCMP_CMP_EQ, CLONE_VM | CLONE_VFORK | CLONE_FILES}});
  load(filter);
}

}  // namespace cordon
