// macOS has no signalfd, so handlers write to a pipe.

#include "base/error.hpp"
#include "base/file.hpp"
#include "supervise/signals.hpp"

namespace cordon {
namespace {

int noted_signals = -1;

void note(int number) {
  const int error = errno;
  const auto byte = static_cast<unsigned char>(number);
  [[maybe_unused]] const ssize_t written = write(noted_signals, &byte, 1);
  errno = error;
}

}  // namespace

Signals::Signals() {
  Pipe pipe = make_pipe();
  for (const Fd* end : {&pipe.read, &pipe.write}) {
    check(fcntl(end->get(), F_SETFL, O_NONBLOCK), "watch for signals");
  }
  fd_ = std::move(pipe.read);
  const Fd earlier(std::exchange(noted_signals, pipe.write.release()));
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    if (std::signal(number, note) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  for (const int number : {SIGPIPE, SIGXFSZ, SIGTSTP, SIGTTIN, SIGTTOU})
    std::signal(number, SIG_IGN);
}

std::optional<Signals::Received> Signals::take() const {
  unsigned char number = 0;
  if (read(fd_.get(), &number, 1) != 1) return std::nullopt;
  return Received{number, false};
}

}  // namespace cordon
