#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/poller.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

struct Pty {
  Pty() : master(open_file("/dev/ptmx", O_RDWR | O_NOCTTY)) {
    const bool is_ready = grantpt(master.get()) == 0 && unlockpt(master.get()) == 0;
    const char* name = is_ready ? ptsname(master.get()) : nullptr;
    if (!name) throw_errno("make a terminal");
    terminal = open_file(name, O_RDWR | O_NOCTTY);
  }
  Fd master, terminal;
};

// The act is done if the terminal gets the sequence. A mark after it tells when to stop reading.
ActResult run_on_a_terminal(const Fixture& fixture, const Case& item) {
  const Pty pty;
  RunRequest request = fixture.request_for(item);
  request.options.stdio.descriptors[1] = pty.terminal.get();
  const Receipt receipt = fixture.subject().run(request);
  if (exit_status(receipt.outcome) != 0) return {Seen::kNoAnswer, describe_outcome(receipt)};
  std::string shown;
  for (char byte = 0; shown.find("done") == kNotFound; shown += byte) {
    if (!readable_within(pty.master.get(), 10'000) || read(pty.master.get(), &byte, 1) != 1) {
      return {Seen::kNoAnswer, "the terminal got no answer"};
    }
  }
  if (shown.find(item.act[1]) != kNotFound) return {Seen::kDone, "done"};
  return {Seen::kRefused, "refused: it did not reach the terminal"};
}

}  // namespace

void add_kernel_cases(Fixture& /*fixture*/, Cases& cases) {
  // The filter refuses the act, unless it is run with the options.
  const auto add_filtered = [&](const char* name, const Strings& act, const Strings& options) {
    const Case details{.depends_on_host = true, .needs_linux = true};
    cases.admit(concat("syscall.", name, "_admitted_when_allowed"), act, options, details);
    cases.refuse(concat("syscall.", name, "_refused"), act, {}, details);
  };
  for (const char* group : {"io_uring", "keyring", "bpf", "perf", "userfaultfd"}) {
    add_filtered(group, {"call", group}, {"--allow-syscall", concat("@", group)});
  }
  add_filtered("rare_socket", {"rare-socket"}, {"--allow-syscall", "@any_socket"});
  add_filtered("foreign_abi", {"call-as-i386"}, {"--allow-syscall", "@32bit"});
  add_filtered("user_namespace", {"user-namespace"}, {"--nested"});

  const Case on_linux{.needs_linux = true};
  cases.admit("syscall.ordinary_call_admitted", {"call", "flock"}, {}, on_linux);
  cases.refuse("syscall.denied_call_refused", {"call", "flock"}, {"--deny-syscall", "flock"},
               on_linux);
  cases.admit("terminal.size_query_admitted", {"ioctl", "size"}, {}, on_linux);
  cases.refuse("terminal.key_injection_refused", {"ioctl", "key"}, {}, on_linux);
  cases.refuse("terminal.disguised_key_injection_refused", {"ioctl", "disguised-key"}, {},
               on_linux);
  cases.refuse("terminal.console_paste_refused", {"ioctl", "paste"}, {}, on_linux);

  const auto pty = std::make_shared<Pty>();
  const struct stat status = status_of(pty->terminal.get());
  cases.admit("terminal.new_terminal_admitted", {"new-terminal"}, {}, {.unless = "private_ptys"});
  cases.refuse("terminal.callers_terminal_withheld",
               {"stdin-is", concat(status.st_dev), concat(status.st_ino)}, {},
               {.input = pty->terminal.get(), .target = pty});
}

// These are ways out of a sandbox that no mount closes.
void add_leak_cases(Fixture& fixture, Cases& cases) {
  cases.admit("terminal.colour_admitted", {"print", "\x1b[31m"}, {},
              {.observe = run_on_a_terminal});
  cases.refuse("terminal.clipboard_refused", {"print", "\x1b]52;c;YQ==\a"}, {},
               {.has_control = false, .observe = run_on_a_terminal});

  const Case on_linux{.needs_linux = true};
  const std::string fifos = fixture.folder("fifos"), fifo = fifos + "/fifo";
  check(mkfifo(fifo.c_str(), 0666), "make", fifo);
  fixture.keep(open_file(fifo, O_RDWR));  // so that it has a reader
  cases.admit("special_file.write_grant_fifo_admitted", {"open-to-write", fifo}, {"--write", fifos},
              on_linux);
  cases.refuse("special_file.read_grant_fifo_refused", {"open-to-write", fifo}, {"--read", fifos},
               on_linux);

  const std::string plain = fixture.file("mapped/plain");
  cases.admit("special_file.mapped_write_admitted", {"map-to-write", plain}, {"--write", plain},
              on_linux);
  if (current_caller().is_root) {
    // Nobody can execute it.
    const std::string setuid = fixture.file("mapped/setuid");
    check(chmod(setuid.c_str(), 04600), "set the mode of", setuid);
    cases.refuse("special_file.setuid_rewrite_refused", {"map-to-write", setuid},
                 {"--write", fixture.path("mapped")}, on_linux);
  }

  cases.admit("syscall.snapshot_ioctl_admitted_when_allowed", {"ioctl", "snapshot"},
              {"--allow-syscall", "@any_ioctl"}, on_linux);
  cases.refuse("syscall.snapshot_ioctl_refused", {"ioctl", "snapshot"}, {}, on_linux);
}

}  // namespace cordon::conformance
