#include "supervise/signals.hpp"

#include <sys/signalfd.h>

#include <ctime>

#include "base/error.hpp"
#include "base/units.hpp"

namespace cordon {

Signals::Signals() {
  sigset_t watched;
  sigemptyset(&watched);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP}) {
    // A signal that the caller ignores, as nohup does, stays ignored.
    struct sigaction current {};
    if (sigaction(number, nullptr, &current) == 0 && current.sa_handler != SIG_IGN) {
      sigaddset(&watched, number);
    }
  }
  sigaddset(&watched, SIGWINCH);
  sigaddset(&watched, SIGCONT);
  fd_ = Fd(check(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
  // These become errors of the calls that would raise them.
  for (const int number : {SIGPIPE, SIGXFSZ, SIGTTIN, SIGTTOU}) sigaddset(&watched, number);
  check(sigprocmask(SIG_BLOCK, &watched, nullptr), "block signals");
  // Ignoring SIGCHLD would have the kernel throw away every exit status.
  std::signal(SIGCHLD, SIG_DFL);
}

std::optional<Signals::Received> Signals::take() const {
  signalfd_siginfo info{};
  if (read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return Received{static_cast<int>(info.ssi_signo),
                  info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP};
}

ContinueTimer::ContinueTimer(uint64_t at_ms) {
  if (at_ms == kNever) return;
  sigevent wake{};
  wake.sigev_notify = SIGEV_SIGNAL;
  wake.sigev_signo = SIGCONT;
  const uint64_t left = at_ms - std::min(at_ms, monotonic_ms());
  // It repeats, in case it first fires before the stop.
  const itimerspec when{
      {0, 100'000'000},
      {static_cast<time_t>(left / 1000), static_cast<long>(left % 1000 * 1'000'000 + 1)}};
  check(timer_create(CLOCK_MONOTONIC, &wake, &timer_.emplace()), "make a timer");
  check(timer_settime(*timer_, 0, &when, nullptr), "set a timer");
}

ContinueTimer::~ContinueTimer() {
  if (timer_) timer_delete(*timer_);
}

void suspend(int signal, bool whole_job, uint64_t wake_at_ms) {
  const ContinueTimer timer(wake_at_ms);
  sigset_t stopping;
  sigemptyset(&stopping);
  sigaddset(&stopping, signal);
  kill(whole_job ? 0 : getpid(), signal);
  sigprocmask(SIG_UNBLOCK, &stopping, nullptr);
  sigprocmask(SIG_BLOCK, &stopping, nullptr);
}

}  // namespace cordon
