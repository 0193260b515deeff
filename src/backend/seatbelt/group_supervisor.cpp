#include "backend/seatbelt/group_supervisor.hpp"

#include <sys/wait.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/units.hpp"

namespace cordon {

GroupSupervisor::GroupSupervisor(Run run, HostCommand command) : Supervisor(std::move(run)) {
  std::signal(SIGCHLD, [](int) {});  // so that the command's end interrupts a wait
  for (int number = 0; number < 3; ++number) {
    command.descriptors[number] = run_.streams->inside()[number];
  }
  command.own_session = true;
  command_ = spawn(command);
  run_.streams->close_inside_ends();
  Pipe alive = make_pipe();
  const std::string script = concat("read line; kill -s KILL -- -", command_.pid());
  watchdog_ = spawn({.arguments = {"/bin/sh", "-c", script},
                     .descriptors = {{0, alive.read.get()}},
                     .own_session = true});
  alive_ = std::move(alive.write);
  start_clock();
}

GroupSupervisor::~GroupSupervisor() {
  signal_group(SIGKILL);
  std::signal(SIGCHLD, SIG_DFL);
}

void GroupSupervisor::wait(Receipt& receipt) {
  for (reap_if_ended(); is_running(); reap_if_ended()) step();
  wait_for_end(receipt.usage);
  drain_output();
  receipt.outcome = outcome();
  receipt.asked_to_end = asked_to_end_;
}

// This bounds a wait that began just after SIGCHLD came.
void GroupSupervisor::watch(Poller& poller) { poller.wake_at(monotonic_ms() + 20); }

void GroupSupervisor::forward(Signals::Received signal) {
  if (signal.number != SIGTSTP) signal_group(signal.number);
  if (asks_to_end(signal.number)) note_request_to_end(signal);
}

void GroupSupervisor::signal_group(int number) const {
  if (command_) kill(-command_.pid(), number);
}

void GroupSupervisor::reap_if_ended() {
  // It stays unreaped until its group has been killed, so that the number is still its own.
  siginfo_t ended{};
  check(retry([&] { return waitid(P_PID, command_.pid(), &ended, WEXITED | WNOHANG | WNOWAIT); }),
        "wait for the command");
  if (ended.si_pid == 0 || ended.si_code == CLD_STOPPED) return;  // macOS reports stops here too
  signal_group(SIGKILL);
  watchdog_.kill();
  status_ = command_.wait();
}

}  // namespace cordon
