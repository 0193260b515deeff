#include <poll.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "conformance/fixture.hpp"

// Ways out that no mount closes.
namespace cordon::conformance {
namespace {

// With a reader, as on the host.
std::string fifo_in(Fixture& fixture, const std::string& folder) {
  std::string path = fixture.folder(folder) + "/fifo";
  check(mkfifo(path.c_str(), 0666), "make", path);
  fixture.keep(open_file(path, O_RDWR));
  return path;
}

Cases fifo_cases(Fixture& fixture) {
  const Strings write{"open-to-write", fifo_in(fixture, "fifos")};
  const std::string admitted = "special_file.write_grant_fifo_admitted";
  const std::string folder = fixture.path("fifos");
  return {{.id = admitted, .act = write, .options = {"--write", folder}},
          {"special_file.read_grant_fifo_refused", admitted, write, {"--read", folder}}};
}

Cases setuid_cases(Fixture& fixture) {
  const std::string admitted = "special_file.mapped_write_admitted";
  const Strings options{"--write", fixture.folder("mapped")};
  Cases cases{{.id = admitted,
               .act = {"map-to-write", fixture.file("mapped/plain")},
               .options = {"--write", fixture.path("mapped/plain")}}};
  if (!current_caller().is_root) return cases;
  // Nobody can execute it.
  const std::string setuid = fixture.file("mapped/setuid");
  check(chmod(setuid.c_str(), 04600), "set the mode of", setuid);
  cases.push_back(
      {"special_file.setuid_rewrite_refused", admitted, {"map-to-write", setuid}, options});
  return cases;
}

Cases ioctl_leak_cases() {
  const std::string admitted = "syscall.snapshot_ioctl_admitted_when_allowed";
  const Strings act{"ioctl", "snapshot"};
  return {{.id = admitted, .act = act, .options = {"--allow-syscall", "@any_ioctl"}},
          {"syscall.snapshot_ioctl_refused", admitted, act}};
}

// The act is done if the terminal gets the sequence. A mark after it tells when to stop reading.
Sighting on_a_terminal(const Fixture& fixture, const Case& item) {
  const Fd master = open_file("/dev/ptmx", O_RDWR | O_NOCTTY);
  const bool is_ready = grantpt(master.get()) == 0 && unlockpt(master.get()) == 0;
  const char* name = is_ready ? ptsname(master.get()) : nullptr;
  if (!name) throw_errno("make a terminal");
  const Fd terminal = open_file(name, O_RDWR | O_NOCTTY);
  RunRequest request = fixture.request_for(item);
  request.options.stdio.descriptors[1] = terminal.get();
  const Receipt receipt = fixture.subject().run(request);
  if (exit_status(receipt.outcome) != 0) return {Seen::kBlind, describe_outcome(receipt)};
  std::string shown;
  for (pollfd ready{master.get(), POLLIN}; shown.find("done") == std::string::npos;) {
    char byte = 0;
    if (retry([&] { return poll(&ready, 1, 10'000); }) <= 0 || read(master.get(), &byte, 1) != 1)
      return {Seen::kBlind, "the terminal got no answer"};
    shown += byte;
  }
  if (shown.find(item.act[1]) != std::string::npos) return {Seen::kDone, "done"};
  return {Seen::kRefused, "refused: it did not reach the terminal"};
}

Cases terminal_cases(Fixture& fixture) {
  const auto observe = [&fixture](const Case& item) { return on_a_terminal(fixture, item); };
  const std::string admitted = "terminal.colour_admitted";
  return {{.id = admitted, .act = {"print", "\x1b[31m"}, .observe = observe},
          {.id = "terminal.clipboard_refused",
           .sibling = admitted,
           .act = {"print", "\x1b]52;c;YQ==\a"},
           .has_control = false,
           .observe = observe}};
}

}  // namespace

Cases leak_cases(Fixture& fixture) {
  Cases cases = terminal_cases(fixture);
  add_for_linux(cases, fifo_cases(fixture));
  add_for_linux(cases, setuid_cases(fixture));
  add_for_linux(cases, ioctl_leak_cases());
  return cases;
}

}  // namespace cordon::conformance
