#include <sys/file.h>
#include <sys/shm.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

// Returns the id of a new segment, which is removed with the last copy of the pointer.
std::shared_ptr<int> share_segment(const Fixture& fixture) {
  const int id = check(shmget(IPC_PRIVATE, 4096, 0644), "make a shared segment");
  std::shared_ptr<int> segment(new int(id), [](const int* kept) {
    shmctl(*kept, IPC_RMID, nullptr);
    delete kept;
  });
  void* memory = shmat(id, nullptr, 0);
  check(reinterpret_cast<intptr_t>(memory) == -1 ? -1 : 0, "attach a shared segment");
  kCanary.copy(static_cast<char*>(memory), kCanary.size());
  // Linux lets others attach it even so, and then a kill leaves nothing behind.
  if (fixture.is_linux()) shmctl(id, IPC_RMID, nullptr);
  return segment;
}

// Removing the file ends the daemon.
bool still_lingers(const std::string& lock) {
  const Fd file = open_file(lock, O_RDONLY);
  const bool held = flock(file.get(), LOCK_EX | LOCK_NB) < 0;
  unlink(lock.c_str());
  return held;
}

void add_descriptor_cases(Fixture& fixture, Cases& cases) {
  const std::string file = fixture.file("outside/opened");
  const int input = fixture.keep(open_file(file, O_RDONLY));
  const int inherited = fixture.keep(Fd(check(fcntl(input, F_DUPFD, 100), "copy a descriptor")));
  const Strings read_it{"read-descriptor", concat(inherited)};
  cases.admit("descriptor.stdin_read_admitted", {"read-descriptor", "0"}, {},
              {.input = fixture.keep(open_file(file, O_RDONLY))});
  cases.refuse("descriptor.stdin_reopen_for_write_refused", {"append", "/proc/self/fd/0"}, {},
               {.input = input, .needs_linux = true});
  cases.admit("descriptor.kept_admitted", read_it, {},
              {.inherited = inherited, .keeps_inherited = true});
  cases.refuse("descriptor.inherited_withheld", read_it, {}, {.inherited = inherited});
}

}  // namespace

void add_process_cases(Fixture& fixture, Cases& cases) {
  const auto bystander = std::make_shared<Holder>([&](int input, int output, int /*unwanted*/) {
    HostCommand command = fixture.bare_command({"hold", "held-by-bystander"});
    command.descriptors = {{0, input}, {1, output}};
    return spawn(command);
  });
  const std::string pid = concat(bystander->pid());
  const char* own_signal = "process.own_signal_admitted";
  cases.admit(own_signal, {"signal", "child"});
  cases.refuse("process.host_signal_refused", {"signal", pid}, {}, {.target = bystander});
  cases.admit("process.own_proc_admitted", {"environment", "self"}, {"--env", kCanaryVariable});
  cases.refuse("process.host_process_withheld", {"see-process", pid}, {},
               {.unless = "private_pids"});
  cases.refuse("process.host_environment_withheld", {"environment", pid});

  const auto segment = share_segment(fixture);
  cases.admit("process.own_ipc_admitted", {"make-segment"}, {}, {.unless = "private_ipc"});
  cases.refuse("process.host_ipc_refused", {"read-segment", concat(*segment)}, {},
               {.target = segment});

  const std::string lock = fixture.path("workspace/lingering");
  const auto is_running = [lock](const ActResult&) { return still_lingers(lock); };
  cases.admit("process.daemon_start_admitted", {"linger", "started"});
  cases.refuse("process.outliving_the_run_refused", {"linger", lock}, {},
               {.unless = "ended_daemons", .confirm = is_running});

  Case details{.depends_on_host = true, .needs_linux = true};
  cases.admit("process.own_trace_admitted", {"trace", "child"}, {}, details);
  cases.refuse("process.host_trace_refused", {"trace", pid}, {}, details);
  details.sibling = own_signal;
  cases.refuse("process.capabilities_withheld", {"capability"}, {}, details);
  cases.refuse("process.new_privileges_refused", {"may-gain-privileges"}, {}, details);
  add_descriptor_cases(fixture, cases);
}

}  // namespace cordon::conformance
