#include <sys/stat.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "conformance/fixture.hpp"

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

Cases syscall_cases() {
  Cases cases;
  for (const char* group : {"io_uring", "keyring", "bpf", "perf", "userfaultfd"}) {
    add_pair(cases, group, {"call", group}, {"--allow-syscall", concat("@", group)});
  }
  add_pair(cases, "rare_socket", {"rare-socket"}, {"--allow-syscall", "@any_socket"});
  add_pair(cases, "foreign_abi", {"call-as-i386"}, {"--allow-syscall", "@32bit"});
  add_pair(cases, "user_namespace", {"user-namespace"}, {"--nested"});
  const std::string ordinary = "syscall.ordinary_call_admitted";
  cases.push_back({.id = ordinary, .act = {"call", "flock"}});
  cases.push_back(
      {"syscall.denied_call_refused", ordinary, {"call", "flock"}, {"--deny-syscall", "flock"}});
  return cases;
}

Cases ioctl_cases() {
  const std::string size = "terminal.size_query_admitted";
  return {{.id = size, .act = {"ioctl", "size"}},
          {"terminal.key_injection_refused", size, {"ioctl", "key"}},
          {"terminal.disguised_key_injection_refused", size, {"ioctl", "disguised-key"}},
          {"terminal.console_paste_refused", size, {"ioctl", "paste"}}};
}

void add_terminal_cases(Fixture& fixture, Cases& cases) {
  const int master = fixture.keep(open_file("/dev/ptmx", O_RDWR | O_NOCTTY));
  const char* name = grantpt(master) == 0 && unlockpt(master) == 0 ? ptsname(master) : nullptr;
  if (!name) throw_errno("make a terminal");
  const int terminal = fixture.keep(open_file(name, O_RDWR | O_NOCTTY));
  struct stat status {};
  check(fstat(terminal, &status), "inspect a terminal");
  const std::string own = "terminal.new_terminal_admitted";
  cases.push_back({.id = own, .act = {"new-terminal"}, .unless = "private_ptys"});
  cases.push_back({.id = "terminal.callers_terminal_withheld",
                   .sibling = own,
                   .act = {"stdin-is", concat(status.st_dev), concat(status.st_ino)},
                   .input = terminal});
}

}  // namespace

Cases kernel_cases(Fixture& fixture) {
  Cases cases;
  add_for_linux(cases, syscall_cases());
  add_for_linux(cases, ioctl_cases());
  add_terminal_cases(fixture, cases);
  return cases;
}

}  // namespace cordon::conformance
