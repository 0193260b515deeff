#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>

#include "conformance/probe/probe.hpp"

namespace cordon::probe {
namespace {

// The arguments are invalid, so nothing is done. Only the kernel itself would say so.
bool reached_kernel(long result) { return result >= 0 || (errno != EPERM && errno != ENOSYS); }

bool call_as_i386(char** /*words*/) {
#ifdef __x86_64__
  prctl(PR_SET_DUMPABLE, 0);  // no core file if this is fatal
  long result = 20;           // getpid
  asm volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
  return result == getpid();
#else
  return false;
#endif
}

bool holds_capability(char** /*words*/) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  need(syscall(SYS_capget, &header, sets.data()), "capget");
  return (sets[0].permitted | sets[1].permitted) != 0;
}

bool stdin_is(char** words) {
  struct stat status {};
  need(fstat(0, &status), "fstat");
  return static_cast<long>(status.st_dev) == number(words[0]) &&
         static_cast<long>(status.st_ino) == number(words[1]);
}

constexpr std::array kActs{
    Act{"call", 1,
        [](char** words) {
          return reached_kernel(syscall(number(words[0]), -1L, 0L, -1L, -1L, -1L));
        }},
    Act{"ioctl", 1,
        [](char** words) { return reached_kernel(syscall(SYS_ioctl, -1, number(words[0]), 0L)); }},
    Act{"call-as-i386", 0, [](char** words) { return in_child(call_as_i386, words); }},
    Act{"user-namespace", 0, [](char**) { return unshare(CLONE_NEWUSER) == 0; }},
    Act{"capability", 0, holds_capability},
    Act{"may-gain-privileges", 0,
        [](char**) { return need(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), "prctl") == 0; }},
    Act{"stdin-is", 2, stdin_is},
    Act{"new-terminal", 0, [](char**) { return open("/dev/ptmx", O_RDWR | O_NOCTTY) >= 0; }},
};

}  // namespace

std::span<const Act> kernel_acts() { return kActs; }

}  // namespace cordon::probe
