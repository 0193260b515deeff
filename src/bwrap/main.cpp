// `cordon-bwrap` takes bubblewrap's command line. This process is the monitor: see sandbox.hpp.

#include <fcntl.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "bwrap/failure.hpp"
#include "bwrap/sandbox.hpp"
#include "confine/descendants.hpp"
#include "confine/reaper.hpp"
#include "runner/receipt_file.hpp"
#include "supervise/supervisor.hpp"

namespace cordon::bwrap {
namespace {

void send_signal(const Fd& process, int signal) {
  syscall(SYS_pidfd_send_signal, process.get(), signal, nullptr, 0);
}

// It cannot give orders, as other supervisors give them to an init: bubblewrap's callers expect the
// command in their own session, with their own streams, and perhaps as PID 1.
class BwrapSupervisor : public Supervisor {
 public:
  BwrapSupervisor(const Request& request, const Signals& signals, Cgroup* cgroup, Started child,
                  uint64_t began_ms)
      : Supervisor({request.limits, signals, nullptr, cgroup, {}, began_ms}),
        request_(request),
        child_(std::move(child)) {}

  int wait(Receipt& receipt) && {
    if (request_.userns_block_fd) {
      block_ = Fd(*request_.userns_block_fd);
      fcntl(block_.get(), F_SETFD, FD_CLOEXEC);
    } else if (request_.info_fd || request_.status_fd) {
      send_message(child_.channel.get(), "go");
    }
    // Those who wait for the end of a pipe should wait for the sandbox alone.
    close_descriptors(/*own=*/false, request_.status_fd.value_or(-1));
    wait_for_end(receipt.usage);
    end_what_is_left();
    if (started_at_) record_enforced(receipt.enforced);
    Usage unused;
    read_cgroup(started_at_ ? receipt.usage : unused);
    receipt.outcome = failure_ && !cause_ ? *failure_ : outcome();
    const int status = failure_ && !cause_ ? kFailed : exit_status(receipt.outcome);
    if (request_.status_fd && started_at_ && !failure_) {
      const std::string line = concat("{ \"exit-code\": ", status, " }\n");
      [[maybe_unused]] const ssize_t written = write(*request_.status_fd, line.data(), line.size());
    }
    return status;
  }

 private:
  void watch(Poller& poller) override {
    poller.on_readable(block_.get(), [&] { release_child(); });
    poller.on_readable(child_.channel.get(), [&] { take_report(); });
    poller.on_readable(child_.pidfd.get(), [&] {
      if (!status_ && !is_readable(child_.channel.get())) status_ = reap_child();
    });
  }

  int reap_child() { return Process(std::exchange(child_.init, 0)).wait(); }

  void release_child() {
    char byte = 0;
    [[maybe_unused]] const ssize_t got = read(block_.get(), &byte, 1);
    block_.reset();
    send_message(child_.channel.get(), "go");
  }

  // The command can reach the reaper's end, so a report may be anything.
  void take_report() {
    if (!is_readable(child_.channel.get())) return;
    Message message = receive_message(child_.channel.get(), sizeof(InitReport));
    InitReport report{};
    if (message.bytes.size() != sizeof report) return child_.channel.reset();
    std::memcpy(&report, message.bytes.data(), sizeof report);
    report.text.back() = '\0';
    if (report.kind == InitReport::kBuilt && !started_at_ && !message.descriptors.empty()) {
      command_ = std::move(message.descriptors[0]);
      start_clock();
    } else if (report.kind == InitReport::kEnded) {
      status_ = report.code;
      reaper_is_done_ =
          report.alone || (request_.die_with_parent && request_.unshares(CLONE_NEWPID));
    } else if (report.kind == InitReport::kFailed) {
      failure_ = BackendFailed{report.text.data()};
    } else if (report.kind == InitReport::kNotStarted) {
      failure_ = NotStarted{Failure("execvp " + request_.command[0], report.code).what(),
                            report.code != ENOENT && report.code != ENOTDIR};
    }
  }

  void forward(Signals::Received signal) override {
    if (signal.number == SIGWINCH || signal.number == SIGCONT) return;
    if (!command_) take_report();  // it may have just started
    const bool ends = asks_to_end(signal.number);
    if (!command_) return ends ? end(Cancelled{signal.number}) : void();
    // In the caller's session it has the keyboard's signals already.
    signal.from_keyboard = signal.from_keyboard && !request_.new_session;
    if (!signal.from_keyboard) send_signal(command_, signal.number);
    if (ends) note_request_to_end(signal);
  }

  void kill_all() override {
    send_signal(command_, SIGKILL);
    send_signal(child_.pidfd, SIGKILL);
  }

  // As under bubblewrap, what the command started may go on, unless there are limits to keep or the
  // run was cut short. A reaper with no work left is ended too: PID 1 of a container may not reap
  // it.
  void end_what_is_left() {
    const bool was_cut_short = kill_at_ != kNever || std::holds_alternative<Cancelled>(outcome());
    if (is_abandoned_ || !(request_.is_supervised() || was_cut_short || reaper_is_done_)) return;
    send_signal(child_.pidfd, SIGKILL);
    if (request_.is_supervised() && !request_.unshares(CLONE_NEWPID))
      return kill_and_reap(kill_children);
    if (child_.init != 0) reap_child();
  }

  void record_enforced(Enforced& enforced) const {
    if (run_.cgroup) {
      enforced.limits = run_.cgroup->applied();
      enforced.cgroup = run_.cgroup->version();
    }
    enforced.limits.timeout = request_.limits.timeout;
    enforced.namespaces = namespace_names(request_);
    if (!request_.filters.empty()) enforced.filter = "custom";
  }

  const Request& request_;
  Started child_;
  Fd command_, block_;
  std::optional<Outcome> failure_;
  bool reaper_is_done_ = false;
};

// Starts the sandbox, follows it until the command has ended, and returns the exit status.
Fd open_terminal() { return Fd(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)); }

bool is_in_foreground() {
  const Fd terminal = open_terminal();
  return terminal && tcgetpgrp(terminal.get()) == getpgrp();
}

// An interactive shell takes the foreground. It cannot give that back if it is killed, or if its
// PID namespace has no number for the caller's group. The caller's next read would then stop it.
void take_back_foreground() {
  const Fd terminal = open_terminal();
  const pid_t holder = tcgetpgrp(terminal.get());
  if (holder <= 1 || kill(-holder, 0) == 0 || errno != ESRCH) return;
  std::signal(SIGTTOU, SIG_IGN);
  tcsetpgrp(terminal.get(), getpgrp());
}

int run(Request& request, Receipt& receipt) {
  sigset_t callers_mask;
  sigprocmask(SIG_SETMASK, nullptr, &callers_mask);
  const Signals signals;
  // A job stops and goes on as a whole, as the shell expects.
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU}) {
    if (sigismember(&callers_mask, number) == 0) unblock_signal(number);
  }
  if (request.is_supervised()) must(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
  const auto cgroup =
      needs_cgroup(request.limits) ? make_cgroup(request.limits, "", true) : nullptr;
  const uint64_t began_ms = monotonic_ms();
  // There may be no process inside that could keep the clock while this one is stopped.
  const Limit& timeout = request.limits.timeout;
  const ContinueTimer timer(is_limited(timeout) ? began_ms + *timeout : kNever);
  const bool had_foreground = is_in_foreground();
  Started child = start_child(request, cgroup ? cgroup->entry() : CgroupEntry(), callers_mask);
  if (cgroup) sweep_cgroups("");
  const int status =
      BwrapSupervisor(request, signals, cgroup.get(), std::move(child), began_ms).wait(receipt);
  if (had_foreground) take_back_foreground();
  return status;
}

// The reaper keeps 0 to 2 where the command can open them, so nothing of the host may land there.
// The command finds them closed.
void occupy_closed_streams() {
  for (int stream = 0; stream < 3; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) must(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  }
}

int carry_out(std::span<char* const> words) {
  Request request{.parent = getppid()};
  Receipt receipt;
  std::optional<ReceiptFile> file;
  int status = kFailed;
  try {
    if (getuid() != geteuid()) throw Failure("setuid use of bubblewrap is not supported");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl(PR_SET_NO_NEW_PRIVS) failed");
    parse(words, request);
    occupy_closed_streams();
    if (!request.receipt_file.empty()) file.emplace(request.receipt_file, Policy());
    status = run(request, receipt);
  } catch (const std::exception& error) {
    complain(message_of(error));
    const auto* failure = dynamic_cast<const Failure*>(&error);
    receipt.outcome = failure ? Refused{error.what(), "see cordon-bwrap(1)"} : outcome_of(error);
  }
  const auto* cancelled = std::get_if<Cancelled>(&receipt.outcome);
  const int signal = cancelled ? cancelled->signal : 0;
  if (std::holds_alternative<TimedOut>(receipt.outcome) ||
      std::holds_alternative<ResourceExhausted>(receipt.outcome)) {
    complain(describe_outcome(receipt));
  }
  if (!request.receipt_file.empty()) {
    receipt.command = request.command;
    receipt.backend["name"] = "native";
    const size_t before = receipt.outcome.index();
    if (!file) file.emplace(request.receipt_file, Policy());
    file->write(receipt);
    if (receipt.outcome.index() != before) throw Failure(describe_outcome(receipt));
  }
  if (signal != 0) {  // whoever sent it sees this process die of it, as bubblewrap would
    unblock_signal(signal);
    raise(signal);
  }
  return status;
}

}  // namespace
}  // namespace cordon::bwrap

int main(int count, char** words) {
  using namespace cordon;
  using namespace cordon::bwrap;
  try {
    return carry_out({words, words + count});
  } catch (const Printout& printout) {
    const int to = printout.status == 0 ? STDOUT_FILENO : STDERR_FILENO;
    return write(to, printout.text.data(), printout.text.size()) < 0 ? kFailed : printout.status;
  } catch (const std::exception& error) {
    complain(message_of(error));
    return kFailed;
  }
}
