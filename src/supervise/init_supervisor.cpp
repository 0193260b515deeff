#include "supervise/init_supervisor.hpp"

#include <sys/wait.h>

#include <cstring>

#include "base/message.hpp"
#include "base/units.hpp"
#include "supervise/call_listener.hpp"
#include "supervise/name_server.hpp"

namespace cordon {

InitSupervisor::InitSupervisor(Run run, const Started& init, Options options)
    : Supervisor(std::move(run)),
      init_(init),
      options_(options),
      terminal_(run_.streams->terminal()) {
  is_built_ = false;
}

bool InitSupervisor::await_built() {
  while (!is_built_ && is_running()) step();  // watch() sends init's reports to take_report()
  return is_built_ && is_running() && !cause_;
}

void InitSupervisor::on_built() {
  is_built_ = true;
  for (Extension* extension : run_.extensions) {
    extension->attach(
        {init_.init, init_.pidfd.get(), name_server_, ending_.root.get(), ending_.mounts.get()});
  }
  if (may_start_) return begin_run(Order::kStart);
  // A sandbox that is built ahead finishes its set-up, and then waits for the words of its command.
  if (options_.hold) order(Order::kStart);
}

void InitSupervisor::start() {
  may_start_ = true;
  if (!is_built_) return;
  oom_kills_ = outer_oom_kills();
  begin_run(Order::kSetClock);
}

void InitSupervisor::begin_run(Order::Kind kind) {
  for (Extension* extension : run_.extensions) extension->on_start();
  options_.disk.begin();
  start_clock();
  if (options_.hold) order(kind);
}

Ending InitSupervisor::wait() {
  wait_for_end(ending_.usage);
  if (Terminal* terminal = std::exchange(terminal_, nullptr)) terminal->release();
  drain_output();
  read_cgroup(ending_.usage);
  look_for_outer_kill();
  if (status_) {
    const auto full = options_.disk.finish(*status_ != 0, ending_.usage);
    if (full && !cause_) cause_ = *full;
  }
  if (cause_) ending_.failure.reset();
  if (!cause_ && status_ && WIFSIGNALED(*status_) && WTERMSIG(*status_) == SIGINT) {
    Terminal* terminal = run_.streams->terminal();
    ending_.interrupted = typed_interrupt_ || (terminal && terminal->take_typed(VINTR));
  }
  ending_.outcome = outcome();
  ending_.built = is_built_;
  ending_.abandoned = is_abandoned_;
  ending_.asked_to_end = asked_to_end_;
  return std::move(ending_);
}

void InitSupervisor::watch(Poller& poller) {
  poller.on_readable(name_server_.get(),
                     [&] { refuse_look_up(name_server_.get(), ending_.unresolved); });
  if (!status_) poller.on_readable(options_.disk.descriptor(), [&] { options_.disk.take_count(); });
  if (terminal_ && terminal_->awaits_foreground()) terminal_->update();
  if (terminal_ && terminal_->awaits_foreground()) poller.wake_at(monotonic_ms() + 100);
  if (terminal_ && is_built_ && !is_giving_terminal_) {
    poller.watch(terminal_->interest(), [&](short events) {
      if (terminal_->advance(events)) give_terminal();
    });
  }
  poller.watch({listener_.get(), POLLIN}, [&](short events) {
    if ((events & POLLIN) == 0) return listener_.reset();  // no process is left under the filter
    serve_call(listener_.get(), options_.filter, run_.extensions, options_.deputy);
  });
  if (!status_) poller.on_readable(init_.channel.get(), [&] { take_report(); });
}

void InitSupervisor::check_limits() {
  has_checked_ = monotonic_ms() >= options_.disk.next_check().value_or(0) || has_checked_;
  if (const auto full = options_.disk.check()) end(*full);
}

void InitSupervisor::order(Order::Kind kind, int signal) const {
  Order message{kind, signal};
  if (const uint64_t at = deadline();
      at != kNever && (kind == Order::kStart || kind == Order::kSetClock)) {
    message.time_left_ms = at - std::min(monotonic_ms(), at) + 1;
  }
  send_message(init_.channel.get(), {reinterpret_cast<const char*>(&message), sizeof message});
}

void InitSupervisor::take_report() {
  auto [bytes, descriptors] = receive_message(init_.channel.get(), sizeof(InitReport));
  InitReport report{};
  if (bytes.size() != sizeof report) {
    is_lost_ = true;
    return;
  }
  std::memcpy(&report, bytes.data(), sizeof report);
  descriptors.resize(2);
  switch (report.kind) {
    case InitReport::kTerminal:
      return run_.streams->attach_terminal(std::move(descriptors[0]));
    case InitReport::kStdin:
      return run_.streams->attach_stdin(std::move(descriptors[0]));
    case InitReport::kSpace:
      return options_.disk.attach(std::move(descriptors[0]), std::move(descriptors[1]));
    case InitReport::kRoot:
      ending_.root = std::move(descriptors[0]);
      ending_.mounts = std::move(descriptors[1]);
      return;
    case InitReport::kBuilt:
      name_server_ = std::move(descriptors[0]);
      return on_built();
    case InitReport::kListener:
      listener_ = std::move(descriptors[0]);
      return;
    case InitReport::kFailed:
    case InitReport::kNotStarted:
      ending_.failure = report;
      is_lost_ = true;
      is_built_ = report.kind == InitReport::kNotStarted;  // this report can overtake kBuilt
      return;
    case InitReport::kStopped:
      return follow_stop(report.code);
    case InitReport::kBusy:
    case InitReport::kIdle:
      is_idle_ = report.kind == InitReport::kIdle;
      has_checked_ = false;
      for (Extension* extension : run_.extensions) extension->on_idle(is_idle_);
      return;
    case InitReport::kEnded:
      status_ = report.code;
      ending_.emptied = true;
      if (options_.deputy) options_.deputy->stop();
      for (Extension* extension : run_.extensions) extension->on_emptied();
      ending_.usage.cpu_ms = report.cpu_ms;
      ending_.usage.private_full = report.private_full;
      if (report.timed_out && !cause_) cause_ = TimedOut{};
      return;
  }
}

void InitSupervisor::forward(Signals::Received signal) {
  if (asks_to_end(signal.number)) {
    if (options_.hold && !is_built_) {
      cause_ = Cancelled{signal.number};
      is_lost_ = true;
    }
    note_request_to_end(signal);
    typed_interrupt_ = typed_interrupt_ || (signal.from_keyboard && signal.number == SIGINT);
    order(Order::kSignalGroup, signal.number);
    order(Order::kSignalGroup, SIGCONT);
  } else if (signal.number == SIGTSTP) {
    order(Order::kSignalGroup, SIGTSTP);
    pause_with_command(SIGTSTP, false);
  } else if (signal.number == SIGWINCH || signal.number == SIGCONT) {
    if (terminal_) terminal_->copy_size();
  } else {
    order(Order::kSignalCommand, signal.number);
  }
}

// Keys are relayed only after init's answer. A Ctrl-Z that came sooner would be lost.
void InitSupervisor::give_terminal() {
  if (!std::exchange(is_giving_terminal_, true)) order(Order::kForeground);
}

void InitSupervisor::follow_stop(int signal) {
  if (!terminal_ || cause_) return;
  if (signal == SIGCONT) {
    is_giving_terminal_ = false;
    terminal_->give_to_command();
    terminal_->update();
  } else if (signal == SIGTTIN || signal == SIGTTOU) {
    // As a background job would, it stops until a shell brings it to the foreground.
    if (!terminal_->in_foreground()) suspend(signal, false, next_wake());
    give_terminal();
  } else if (terminal_->is_relaying() && std::exchange(expected_stops_, 0) == 0) {
    pause_with_command(SIGTSTP, terminal_->take_typed(VSUSP));
    expected_stops_ = 0;
  }
}

void InitSupervisor::pause_with_command(int signal, bool whole_job) {
  if (terminal_) terminal_->release();
  suspend(signal, whole_job, next_wake());
  if (terminal_) terminal_->update();
  order(Order::kSignalGroup, SIGCONT);
  expected_stops_ = 1;  // init's report of this stop is still to be read
}

// OOM kills are counted for the caller's whole cgroup, so only a death by SIGKILL is blamed on one.
void InitSupervisor::look_for_outer_kill() {
  if (options_.outer) ending_.outer_limits = options_.outer->summary();
  if (cause_ || status_ == 0 || ending_.failure || outer_oom_kills() <= oom_kills_) return;
  ending_.usage.outer_oom_kill = true;
  const int status = status_.value_or(SIGKILL);
  if (WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 128 + SIGKILL) {
    cause_ = ResourceExhausted{"memory", /*outer=*/true};
  }
}

}  // namespace cordon
