#include <sys/file.h>

#include "base/file.hpp"
#include "base/message.hpp"
#include "base/units.hpp"
#include "conformance/fixture.hpp"
#include "runner/lasting/lasting.hpp"

namespace cordon::conformance {
namespace {

// Gives the command every limit that one can have. `after_command` is called ahead of the stop.
Receipt start_exec_and_stop(const RunRequest& request, const std::function<void()>& after_command) {
  RunRequest sandbox = request, command = request;
  Limits& kept = sandbox.policy.limits;
  command.policy = {.limits = kept};
  command.policy.limits.shm = command.policy.limits.disk = std::nullopt;
  // Programs see only the sandbox's own share of the CPUs.
  kept = {.millicpus = kept.millicpus, .shm = kept.shm, .disk = kept.disk};
  const auto [ours, theirs] = make_channel();
  const SandboxAddress address{random_name()};
  const Summary started = start_sandbox(address.name, sandbox, {getpid(), theirs.get()});
  if (started.status != 0) return {.outcome = Refused{started.message, ""}};
  Receipt receipt = exec_in_sandbox(address, command);
  after_command();
  // The disk is the sandbox's to run out of.
  if (stop_sandbox(address).status != 0 && is_limited(kept.disk))
    receipt.outcome = ResourceExhausted{"disk"};
  Process(started.supervisor).reap();
  return receipt;
}

// The act leaves a daemon. This tells whether that is still there while the sandbox is.
ActResult look_for_daemon(const Fixture& fixture, const Case& item) {
  const std::string& lock = item.act.at(1);
  ActResult result{Seen::kNoAnswer, "the probe did not start"};
  start_exec_and_stop(fixture.request_for(item), [&] {
    const Fd file(open(lock.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return;
    // Where the command has killed its parent, init may be a moment behind the client.
    const uint64_t deadline = monotonic_ms() + (item.sibling.empty() ? 50 : 2000);
    while (flock(file.get(), LOCK_EX | LOCK_NB) < 0 && monotonic_ms() < deadline) usleep(1000);
    result = flock(file.get(), LOCK_EX | LOCK_NB) < 0
                 ? ActResult{Seen::kDone, "done"}
                 : ActResult{Seen::kRefused, "refused: it was ended"};
    unlink(lock.c_str());
  });
  return result;
}

void add_entering_cases(Fixture& fixture, Cases& cases) {
  cases.admit("enter.own_program_admitted", {"open-in-proc", "self", "exe"});
  cases.refuse("enter.parent_program_withheld", {"open-in-proc", "parent", "exe"});
  cases.refuse("enter.parent_descriptors_withheld", {"open-in-proc", "parent", "fd/0"});
  cases.refuse("enter.parent_trace_refused", {"trace", "parent"}, {}, {.depends_on_host = true});

  const std::string around(parent_path(scratch_root()));
  cases.admit("enter.granted_folder_admitted", {"open", around}, {"--read", around});
  cases.refuse("enter.controls_withheld", {"open", scratch_root() + "/sandboxes"},
               {"--read", around});

  const std::string lock = fixture.path("workspace/entered");
  const Case daemon{.has_control = false, .observe = look_for_daemon};
  cases.admit("enter.daemon_outlives_command_admitted", {"linger", lock}, {}, daemon);
  cases.refuse("enter.daemon_outliving_timeout_refused", {"linger-and-wait", lock},
               {"--timeout", "1s"}, daemon);
  // Root's command cannot kill its parent at all.
  if (!current_caller().is_root) {
    cases.refuse("enter.daemon_outliving_parent_refused", {"linger-and-kill", lock, "parent"}, {},
                 daemon);
  }
}

}  // namespace

void go_through_exec(Subject& subject) {
  subject.run = [](const RunRequest& request) { return start_exec_and_stop(request, [] {}); };
  subject.add_entering_cases = add_entering_cases;
}

}  // namespace cordon::conformance
