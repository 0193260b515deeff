#include "bwrap/monitor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <climits>
#include <cstring>
#include <ctime>

#include "backend/landlock/descendants.hpp"
#include "base/error.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "bwrap/failure.hpp"
#include "bwrap/sandbox.hpp"
#include "bwrap/start.hpp"
#include "confine/reaper.hpp"
#include "supervise/cgroup/cgroup.hpp"
#include "supervise/signals.hpp"

namespace cordon::bwrap {
namespace {

void send_signal(const Fd& process, int signal) {
  syscall(SYS_pidfd_send_signal, process.get(), signal, nullptr, 0);
}

// A job stops and goes on as a whole, as the shell expects.
void unblock_stops(const sigset_t& callers_mask) {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU}) {
    if (sigismember(&callers_mask, number) == 0) sigaddset(&stops, number);
  }
  sigprocmask(SIG_UNBLOCK, &stops, nullptr);
}

// There may be no process inside that could keep the clock while this one is stopped.
void continue_after(uint64_t milliseconds) {
  sigevent wake{};
  wake.sigev_notify = SIGEV_SIGNAL;
  wake.sigev_signo = SIGCONT;
  const itimerspec when{{0, 100'000'000},
                        {static_cast<time_t>(milliseconds / 1000),
                         static_cast<long>(milliseconds % 1000 * 1'000'000)}};
  timer_t timer{};
  must(timer_create(CLOCK_MONOTONIC, &wake, &timer), "timer_create");
  must(timer_settime(timer, 0, &when, nullptr), "timer_settime");
}

class Monitor {
 public:
  Monitor(const Request& request, const Signals& signals, Cgroup* cgroup, Started child)
      : request_(request), signals_(signals), cgroup_(cgroup), child_(std::move(child)) {}

  int run(Receipt& receipt) && {
    if (const Limit& timeout = request_.limits.timeout) {
      timeout_at_ = monotonic_ms() + *timeout;
      continue_after(*timeout);
    }
    if (request_.userns_block_fd) {
      block_ = Fd(*request_.userns_block_fd);
      fcntl(block_.get(), F_SETFD, FD_CLOEXEC);
    } else if (request_.info_fd || request_.status_fd) {
      send_message(child_.channel.get(), "go");
    }
    // Those who wait for the end of a pipe should wait for the sandbox alone.
    close_descriptors(/*own=*/false, request_.status_fd.value_or(-1));
    while (!status_) wait_once();
    if (started_at_) receipt.usage.wall_ms = monotonic_ms() - *started_at_;
    if (request_.is_supervised() || passed_on_ != 0) end_everything();
    // It is about to end anyway, and PID 1 of a container may never reap it.
    if (reaper_is_done_) end_reaper();
    conclude(receipt);
    const int status = failure_ && !cause_ ? kFailed : exit_status(receipt.outcome);
    if (request_.status_fd && started_at_ && !failure_) {
      const std::string line = concat("{ \"exit-code\": ", status, " }\n");
      [[maybe_unused]] const ssize_t written = write(*request_.status_fd, line.data(), line.size());
    }
    return status;
  }

 private:
  void wait_once() {
    enum Source { kChannel, kChild, kSignals, kMemory, kBlock };
    std::array<pollfd, 5> ready{{{child_.channel.get(), POLLIN},
                                 {child_.pidfd.get(), POLLIN},
                                 {signals_.fd(), POLLIN},
                                 cgroup_ && !cause_ ? cgroup_->memory_alarm() : pollfd{-1},
                                 {block_.get(), POLLIN}}};
    const uint64_t now = monotonic_ms();
    const uint64_t deadline = cause_ ? abandon_at_ : std::min(timeout_at_, kill_at_);
    if (now >= deadline && cause_) {
      abandoned_ = true;
      status_ = SIGKILL;
      return;
    }
    if (now >= deadline) {
      return end(deadline == timeout_at_ ? Outcome(TimedOut{}) : Cancelled{passed_on_});
    }
    const int wait_ms = static_cast<int>(std::min<uint64_t>(deadline - now, INT_MAX));
    if (poll(ready.data(), ready.size(), deadline == UINT64_MAX ? -1 : wait_ms) <= 0) return;
    if (ready[kMemory].revents != 0 && cgroup_->killed_for_memory())
      end(ResourceExhausted{"memory"});
    if (ready[kBlock].revents != 0) release_child();
    if (ready[kChannel].revents != 0) return take_report();
    if (ready[kSignals].revents != 0) take_signal();
    if (ready[kChild].revents != 0 && !is_readable(child_.channel.get())) {
      int status = 0;
      must(waitpid(child_.init, &status, 0), "waitpid");
      status_ = status;
    }
  }

  void release_child() {
    char byte = 0;
    [[maybe_unused]] const ssize_t got = read(block_.get(), &byte, 1);
    block_.reset();
    send_message(child_.channel.get(), "go");
  }

  // The command can reach the reaper's end, so a report may be anything.
  void take_report() {
    Message message = receive_message(child_.channel.get(), sizeof(InitReport));
    InitReport report{};
    if (message.bytes.size() != sizeof report) return child_.channel.reset();
    std::memcpy(&report, message.bytes.data(), sizeof report);
    report.text.back() = '\0';
    if (report.kind == InitReport::kBuilt && !started_at_ && !message.descriptors.empty()) {
      command_ = std::move(message.descriptors[0]);
      started_at_ = monotonic_ms();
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

  void take_signal() {
    const auto signal = signals_.take();
    if (!signal || signal->number == SIGWINCH || signal->number == SIGCONT) return;
    const bool ends = asks_to_end(signal->number);
    if (ends) passed_on_ = signal->number;
    if (!command_) return ends ? end(Cancelled{signal->number}) : void();
    // In the caller's session it has the keyboard's signals already, and may carry on after them.
    if (signal->from_keyboard && !request_.new_session) return;
    send_signal(command_, signal->number);
    if (ends) kill_at_ = std::min(kill_at_, monotonic_ms() + kGraceMs);
  }

  void end(Outcome cause) {
    if (!cause_) cause_ = std::move(cause);
    if (!std::holds_alternative<ResourceExhausted>(*cause_)) {
      abandon_at_ = std::min(abandon_at_, monotonic_ms() + kKillPatienceMs);
    }
    send_signal(command_, SIGKILL);
    send_signal(child_.pidfd, SIGKILL);
  }

  void end_everything() const {
    if (abandoned_) return;
    if (!request_.is_supervised() && kill_at_ == UINT64_MAX && !cause_ && !died_of_signal()) return;
    send_signal(child_.pidfd, SIGKILL);
    if (request_.unshares(CLONE_NEWPID) || !request_.is_supervised()) {
      waitpid(child_.init, nullptr, 0);
      return;
    }
    kill_and_reap(kill_children);
  }

  void end_reaper() const {
    send_signal(child_.pidfd, SIGKILL);
    waitpid(child_.init, nullptr, 0);
  }

  bool died_of_signal() const {
    return status_ && WIFSIGNALED(*status_) && WTERMSIG(*status_) == passed_on_;
  }

  void conclude(Receipt& receipt) {
    if (!cause_ && cgroup_ && cgroup_->killed_for_memory()) cause_ = ResourceExhausted{"memory"};
    const int status = status_.value_or(0);
    receipt.outcome = cause_                ? *cause_
                      : failure_            ? *failure_
                      : died_of_signal()    ? Cancelled{passed_on_}
                      : WIFSIGNALED(status) ? Outcome(Signaled{WTERMSIG(status)})
                                            : Exited{WEXITSTATUS(status)};
    if (!started_at_) return;
    Enforced& enforced = receipt.enforced;
    if (cgroup_) {
      enforced.limits = cgroup_->applied();
      enforced.cgroup = cgroup_->version();
      receipt.usage.cpu_ms = cgroup_->cpu_ms();
      receipt.usage.peak_memory_bytes = cgroup_->peak_memory();
      receipt.usage.pids_limit_hit = cgroup_->pids_limit_hit();
    }
    enforced.limits.timeout = request_.limits.timeout;
    enforced.namespaces = namespace_names(request_);
    if (!request_.filters.empty()) enforced.filter = "custom";
  }

  const Request& request_;
  const Signals& signals_;
  Cgroup* cgroup_;
  Started child_;
  Fd command_, block_;
  std::optional<int> status_;
  std::optional<Outcome> cause_, failure_;
  std::optional<uint64_t> started_at_;
  uint64_t timeout_at_ = UINT64_MAX, kill_at_ = UINT64_MAX, abandon_at_ = UINT64_MAX;
  int passed_on_ = 0;
  bool reaper_is_done_ = false, abandoned_ = false;
};

}  // namespace

int run(Request& request, Receipt& receipt) {
  sigset_t callers_mask;
  sigprocmask(SIG_SETMASK, nullptr, &callers_mask);
  const Signals signals;
  unblock_stops(callers_mask);
  if (request.is_supervised()) must(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
  const auto cgroup =
      needs_cgroup(request.limits) ? make_cgroup(request.limits, "", true) : nullptr;
  Started child = start_child(request, cgroup ? cgroup->entry() : CgroupEntry(), callers_mask);
  if (cgroup) sweep_cgroups("");
  return Monitor(request, signals, cgroup.get(), std::move(child)).run(receipt);
}

}  // namespace cordon::bwrap
