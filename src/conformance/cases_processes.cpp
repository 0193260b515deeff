#include <sys/file.h>
#include <sys/shm.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "conformance/scene.hpp"

namespace cordon::conformance {
namespace {

// Marked for removal at once, so that it goes with this process.
std::string share_segment() {
  const int id = check(shmget(IPC_PRIVATE, 4096, 0644), "make a shared segment");
  void* memory = shmat(id, nullptr, 0);
  shmctl(id, IPC_RMID, nullptr);
  check(reinterpret_cast<intptr_t>(memory) == -1 ? -1 : 0, "attach a shared segment");
  kCanary.copy(static_cast<char*>(memory), kCanary.size());
  return concat(id);
}

// Removing the file ends the daemon.
bool still_lingers(const std::string& lock) {
  const Fd file = open_file(lock, O_RDONLY);
  const bool held = flock(file.get(), LOCK_EX | LOCK_NB) < 0;
  unlink(lock.c_str());
  return held;
}

void add_descriptor_cases(Scene& scene, Cases& cases) {
  const std::string file = scene.file("outside/opened");
  const int input = scene.keep(open_file(file, O_RDONLY));
  const int inherited = scene.keep(Fd(check(fcntl(input, F_DUPFD, 100), "copy a descriptor")));
  const Strings read_it{"read-descriptor", concat(inherited)};
  cases.insert(cases.end(), {{.id = "descriptor.stdin_read_admitted",
                              .act = {"read-descriptor", "0"},
                              .input = scene.keep(open_file(file, O_RDONLY))},
                             {.id = "descriptor.stdin_reopen_for_write_refused",
                              .sibling = "descriptor.stdin_read_admitted",
                              .act = {"append", "/proc/self/fd/0"},
                              .input = input},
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

Cases process_cases(Scene& scene) {
  const auto bystander = std::make_shared<Holder>([&](int input, int output, int /*unwanted*/) {
    HostCommand command = scene.bare_command({"hold", "held-by-bystander"});
    command.descriptors = {{0, input}, {1, output}};
    return spawn(command);
  });
  const std::string pid = concat(bystander->pid());
  const std::string lock = scene.path("workspace/lingering");
  const std::string own_proc = "process.own_proc_admitted";
  const std::string own_signal = "process.own_signal_admitted";
  Cases cases{
      {.id = own_signal, .act = {"signal", "child"}},
      // The bystander lasts as long as the case that holds it.
      {.id = "process.host_signal_refused",
       .sibling = own_signal,
       .act = {"signal", pid},
       .confirm = [bystander](const Sighting&) { return !bystander->file().empty(); }},
      {.id = "process.own_trace_admitted", .act = {"trace", "child"}, .depends_on_host = true},
      {.id = "process.host_trace_refused",
       .sibling = "process.own_trace_admitted",
       .act = {"trace", pid},
       .depends_on_host = true},
      {.id = own_proc,
       .act = {"read", "/proc/self/environ"},
       .options = {"--env", kCanaryVariable}},
      {"process.host_process_withheld",
       own_proc,
       {"open", concat("/proc/", pid, "/cmdline")},
       {},
       "private_pids"},
      {"process.host_environment_withheld", own_proc, {"read", concat("/proc/", pid, "/environ")}},
      {.id = "process.own_ipc_admitted", .act = {"make-segment"}, .unless = "private_ipc"},
      {"process.host_ipc_refused", "process.own_ipc_admitted", {"read-segment", share_segment()}},
      {.id = "process.capabilities_withheld",
       .sibling = own_signal,
       .act = {"capability"},
       .depends_on_host = true},
      {.id = "process.new_privileges_refused",
       .sibling = own_signal,
       .act = {"may-gain-privileges"},
       .depends_on_host = true},
      {.id = "process.daemon_start_admitted", .act = {"linger", "started"}},
      {.id = "process.outliving_the_run_refused",
       .sibling = "process.daemon_start_admitted",
       .act = {"linger", lock},
       .confirm = [lock](const Sighting&) { return still_lingers(lock); }},
  };
  add_descriptor_cases(scene, cases);
  return cases;
}

}  // namespace cordon::conformance
