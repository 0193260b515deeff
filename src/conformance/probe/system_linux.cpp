#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <map>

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

bool call(char** words) {
  const std::map<std::string_view, long> calls{
      {"io_uring", SYS_io_uring_setup}, {"keyring", SYS_keyctl},          {"bpf", SYS_bpf},
      {"perf", SYS_perf_event_open},    {"userfaultfd", SYS_userfaultfd}, {"flock", SYS_flock}};
  return reached_kernel(syscall(calls.at(words[0]), -1L, 0L, -1L, -1L, -1L));
}

bool control_terminal(char** words) {
  const std::map<std::string_view, unsigned long> requests{
      {"size", TIOCGWINSZ},
      {"key", TIOCSTI},
      // The kernel ignores the upper half of the request, so a filter must too.
      {"disguised-key", TIOCSTI | 1UL << 32},
      {"paste", TIOCLINUX},
      {"snapshot", BTRFS_IOC_SNAP_CREATE_V2}};
  return syscall(SYS_ioctl, -1, requests.at(words[0]), 0L) < 0 && errno == EBADF;
}

bool sees_cpus(char** words) {
  cpu_set_t set;
  need(sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
  return CPU_COUNT(&set) >= number(words[0]) || sysconf(_SC_NPROCESSORS_ONLN) >= number(words[0]);
}

bool share_kilobytes(char** words) {
  const int file = open("/dev/shm", O_WRONLY | O_TMPFILE, 0600);
  return file >= 0 && write_kilobytes(file, number(words[0]));
}

bool keep_kilobytes(char** words) {
  const int file = open(in_temp("kept").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  return file >= 0 && write_kilobytes(file, number(words[0]));
}

// It only asks, since filling it could be the end of the host.
bool temp_fits_half_of_memory(char** /*words*/) {
  struct statfs temp {};
  need(statfs(in_temp("").c_str(), &temp), "statfs");
  return temp.f_type != TMPFS_MAGIC ||
         static_cast<long>(temp.f_blocks) >= sysconf(_SC_PHYS_PAGES) / 2;
}

bool oom_score_below(char** words) {
  std::array<char, 16> score{};
  const int file = open("/proc/self/oom_score_adj", O_RDONLY);
  return file >= 0 && read(file, score.data(), score.size() - 1) > 0 &&
         number(score.data()) < number(words[0]);
}

bool map_to_write(char** words) {
  const int file = open(words[0], O_RDWR);
  return file >= 0 && mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, file, 0) != MAP_FAILED;
}

constexpr std::array kSystemActs{
    Act{"map-to-write", 1, map_to_write},
    Act{"open-to-write", 1, [](char** words) { return open(words[0], O_WRONLY) >= 0; }},
    Act{"open-in-proc", 2,
        [](char** words) {
          const auto path = "/proc/" + std::to_string(process_named(words[0])) + "/" + words[1];
          return open(path.c_str(), O_PATH) >= 0;
        }},
    Act{"call", 1, call},
    Act{"ioctl", 1, control_terminal},
    Act{"call-as-i386", 0, [](char** words) { return in_child(call_as_i386, words); }},
    Act{"user-namespace", 0, [](char**) { return unshare(CLONE_NEWUSER) == 0; }},
    Act{"capability", 0, holds_capability},
    Act{"may-gain-privileges", 0,
        [](char**) { return need(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), "prctl") == 0; }},
    Act{"rare-socket", 0,
        [](char**) { return socket(AF_NETLINK, SOCK_RAW, NETLINK_KOBJECT_UEVENT) >= 0; }},
    Act{"trace", 1,
        [](char** words) { return ptrace(PTRACE_SEIZE, process_named(words[0]), 0, 0) == 0; }},
    Act{"see-cpus", 1, sees_cpus},
    Act{"share-kilobytes", 1, share_kilobytes},
    Act{"keep-kilobytes", 1, keep_kilobytes},
    Act{"temp-fits-half-of-memory", 0, temp_fits_half_of_memory},
    Act{"oom-score-below", 1, oom_score_below},
};

}  // namespace

std::span<const Act> system_acts() { return kSystemActs; }

bool shows_canary(pid_t process) {
  return file_holds_canary("/proc/" + std::to_string(process) + "/environ");
}

}  // namespace cordon::probe
