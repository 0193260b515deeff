#include "runner/pool/cancel.hpp"

#include <fcntl.h>

#include <csignal>

#include "base/error.hpp"
#include "base/message.hpp"

namespace cordon {
namespace {

volatile std::sig_atomic_t watched = -1;

// SIGIO alone says little: the kernel can raise it late, for a message that has been read.
void cancel_if_asked(int /*signal*/) {
  const int error = errno;
  if (watched >= 0 && is_readable(watched)) kill(getpid(), SIGTERM);
  errno = error;
}

}  // namespace

CancelWatch::CancelWatch(int channel) {
  struct sigaction action {};
  action.sa_handler = cancel_if_asked;
  action.sa_flags = SA_RESTART;
  sigaction(SIGIO, &action, nullptr);
  check(fcntl(channel, F_SETOWN, getpid()), "watch for a cancel");
  check(fcntl(channel, F_SETFL, O_ASYNC), "watch for a cancel");
  watched = channel;
  cancel_if_asked(SIGIO);
}

CancelWatch::~CancelWatch() { watched = -1; }

}  // namespace cordon
