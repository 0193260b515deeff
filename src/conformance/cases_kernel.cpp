#include <linux/netlink.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "conformance/scene.hpp"

namespace cordon::conformance {
namespace {

// An act that the filter refuses, and the options that admit it.
void add_pair(Cases& cases, std::string_view name, const Strings& act, const Strings& options) {
  const std::string admitted = concat("syscall.", name, "_admitted_when_allowed");
  cases.push_back({.id = admitted, .act = act, .options = options, .depends_on_host = true});
  cases.push_back({.id = concat("syscall.", name, "_refused"),
                   .sibling = admitted,
                   .act = act,
                   .depends_on_host = true});
}

void add_syscall_cases(Cases& cases) {
  constexpr std::array<std::pair<std::string_view, long>, 5> kGroups{{
      {"io_uring", SYS_io_uring_setup},
      {"keyring", SYS_keyctl},
      {"bpf", SYS_bpf},
      {"perf", SYS_perf_event_open},
      {"userfaultfd", SYS_userfaultfd},
  }};
  for (const auto& [group, call] : kGroups) {
    add_pair(cases, group, {"call", concat(call)}, {"--allow-syscall", concat("@", group)});
  }
  add_pair(cases, "rare_socket", {"netlink", concat(NETLINK_KOBJECT_UEVENT)},
           {"--allow-syscall", "@any_socket"});
  add_pair(cases, "foreign_abi", {"call-as-i386"}, {"--allow-syscall", "@32bit"});
  add_pair(cases, "user_namespace", {"user-namespace"}, {"--nested"});
  const Strings ordinary{"call", concat(SYS_flock)};
  cases.push_back({.id = "syscall.ordinary_call_admitted", .act = ordinary});
  cases.push_back({"syscall.denied_call_refused",
                   "syscall.ordinary_call_admitted",
                   ordinary,
                   {"--deny-syscall", "flock"}});
}

void add_terminal_cases(Scene& scene, Cases& cases) {
  const int master = scene.keep(open_file("/dev/ptmx", O_RDWR | O_NOCTTY));
  check(unlockpt(master), "unlock a terminal");
  const int terminal = scene.keep(
      Fd(check(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal")));
  struct stat status {};
  check(fstat(terminal, &status), "inspect a terminal");
  const std::string size = "terminal.size_query_admitted";
  cases.insert(
      cases.end(),
      {{.id = size, .act = {"ioctl", concat(TIOCGWINSZ)}},
       {"terminal.key_injection_refused", size, {"ioctl", concat(TIOCSTI)}},
       // The kernel ignores the upper half of the request, so a filter must too.
       {"terminal.disguised_key_injection_refused", size, {"ioctl", concat(TIOCSTI | 1UL << 32)}},
       {"terminal.console_paste_refused", size, {"ioctl", concat(TIOCLINUX)}},
       {.id = "terminal.new_terminal_admitted", .act = {"new-terminal"}, .unless = "private_ptys"},
       {.id = "terminal.callers_terminal_withheld",
        .sibling = "terminal.new_terminal_admitted",
        .act = {"stdin-is", concat(status.st_dev), concat(status.st_ino)},
        .input = terminal}});
}

}  // namespace

Cases kernel_cases(Scene& scene) {
  Cases cases;
  add_syscall_cases(cases);
  add_terminal_cases(scene, cases);
  return cases;
}

}  // namespace cordon::conformance
