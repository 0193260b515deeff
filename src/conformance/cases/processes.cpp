#include <sys/file.h>
#include <sys/shm.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

// The id of a segment that goes with the last copy of the pointer.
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
  cases.insert(cases.end(), {{.id = "descriptor.stdin_read_admitted",
                              .act = {"read-descriptor", "0"},
                              .input = fixture.keep(open_file(file, O_RDONLY))},
                             {.id = "descriptor.stdin_reopen_for_write_refused",
                              .sibling = "descriptor.stdin_read_admitted",
                              .act = {"append", "/proc/self/fd/0"},
                              .input = input,
                              .needs_linux = true},
                             {.id = "descriptor.kept_admitted",
                              .act = read_it,
                              .inherited = inherited,
                              .keeps_inherited = true},
                             {.id = "descriptor.inherited_withheld",
                              .sibling = "descriptor.kept_admitted",
                              .act = read_it,
                              .inherited = inherited}});
}

}  // namespace

Cases process_cases(Fixture& fixture) {
  const auto bystander = std::make_shared<Holder>([&](int input, int output, int /*unwanted*/) {
    HostCommand command = fixture.bare_command({"hold", "held-by-bystander"});
    command.descriptors = {{0, input}, {1, output}};
    return spawn(command);
  });
  const std::string pid = concat(bystander->pid());
  const auto segment = share_segment(fixture);
  const std::string lock = fixture.path("workspace/lingering");
  const std::string own_proc = "process.own_proc_admitted";
  const std::string own_signal = "process.own_signal_admitted";
  Cases cases{
      {.id = own_signal, .act = {"signal", "child"}},
      {.id = "process.host_signal_refused",
       .sibling = own_signal,
       .act = {"signal", pid},
       .props = bystander},
      {.id = own_proc, .act = {"environment", "self"}, .options = {"--env", kCanaryVariable}},
      {"process.host_process_withheld", own_proc, {"see-process", pid}, {}, "private_pids"},
      {"process.host_environment_withheld", own_proc, {"environment", pid}},
      {.id = "process.own_ipc_admitted", .act = {"make-segment"}, .unless = "private_ipc"},
      {.id = "process.host_ipc_refused",
       .sibling = "process.own_ipc_admitted",
       .act = {"read-segment", concat(*segment)},
       .props = segment},
      {.id = "process.daemon_start_admitted", .act = {"linger", "started"}},
      {.id = "process.outliving_the_run_refused",
       .sibling = "process.daemon_start_admitted",
       .act = {"linger", lock},
       .unless = "ended_daemons",
       .confirm = [lock](const Sighting&) { return still_lingers(lock); }},
  };
  const std::string own_trace = "process.own_trace_admitted";
  add_for_linux(cases, {{.id = own_trace, .act = {"trace", "child"}, .depends_on_host = true},
                        {.id = "process.host_trace_refused",
                         .sibling = own_trace,
                         .act = {"trace", pid},
                         .depends_on_host = true},
                        {.id = "process.capabilities_withheld",
                         .sibling = own_signal,
                         .act = {"capability"},
                         .depends_on_host = true},
                        {.id = "process.new_privileges_refused",
                         .sibling = own_signal,
                         .act = {"may-gain-privileges"},
                         .depends_on_host = true}});
  add_descriptor_cases(fixture, cases);
  return cases;
}

}  // namespace cordon::conformance
