// macOS has no signalfd, so handlers write to a pipe.

#include "base/error.hpp"
#include "base/file.hpp"
#include "supervise/signals.hpp"

namespace cordon {
namespace {

// The process has one pipe, so that a signal waits for the next Signals, as a blocked one would.
Pipe noted;
pid_t noted_for = -1;

void note(int number) {
  // A child that was forked shares the pipe until it makes a Signals of its own.
  if (getpid() != noted_for) return;
  const int error = errno;
  const auto byte = static_cast<unsigned char>(number);
  [[maybe_unused]] const ssize_t written = write(noted.write.get(), &byte, 1);
  errno = error;
}

}  // namespace

Signals::Signals() {
  if (noted_for != getpid()) {
    // The earlier numbers may have been closed and used again since the fork.
    noted.read.release();
    noted.write.release();
    noted = make_pipe();
    for (const Fd* end : {&noted.read, &noted.write}) {
      check(fcntl(end->get(), F_SETFL, O_NONBLOCK), "watch for signals");
    }
    noted_for = getpid();
  }
  fd_ = Fd(check(fcntl(noted.read.get(), F_DUPFD_CLOEXEC, 3), "watch for signals"));
  sigset_t watched;
  sigemptyset(&watched);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    // A signal that the caller ignores, as nohup does, stays ignored.
    if (std::signal(number, note) == SIG_IGN) std::signal(number, SIG_IGN);
    sigaddset(&watched, number);
  }
  check(sigprocmask(SIG_UNBLOCK, &watched, nullptr), "unblock the signals");
  for (const int number : {SIGPIPE, SIGXFSZ, SIGTSTP, SIGTTIN, SIGTTOU})
    std::signal(number, SIG_IGN);
  // Ignoring SIGCHLD would have the kernel throw away every exit status.
  std::signal(SIGCHLD, SIG_DFL);
}

std::optional<Signals::Received> Signals::take() const {
  unsigned char number = 0;
  if (read(fd_.get(), &number, 1) != 1) return std::nullopt;
  return Received{number, false};
}

// SIGTSTP is ignored here, so nothing asks for this.
void suspend(int /*signal*/, bool /*whole_job*/, uint64_t /*wake_at_ms*/) {}

}  // namespace cordon
