#pragma once

#include <fcntl.h>

#include <csignal>

#include "base/error.hpp"
#include "base/poller.hpp"

namespace cordon {

// While this lasts, a shutdown of the channel's other end sends this process SIGTERM, which every
// backend takes for a cancel. Nothing else may be left to read, and a process has one at a time.
class CancelWatch {
 public:
  explicit CancelWatch(int channel) {
    struct sigaction action {};
    action.sa_handler = cancel_if_asked;
    action.sa_flags = SA_RESTART;
    sigaction(SIGIO, &action, nullptr);
    check(fcntl(channel, F_SETOWN, getpid()), "watch for a cancel");
    check(fcntl(channel, F_SETFL, O_ASYNC), "watch for a cancel");
    watched = channel;
    cancel_if_asked(SIGIO);
  }
  CancelWatch(const CancelWatch&) = delete;
  CancelWatch& operator=(const CancelWatch&) = delete;
  ~CancelWatch() { watched = -1; }

 private:
  // SIGIO alone says little: the kernel can raise it late, for a message that has been read.
  static void cancel_if_asked(int /*signal*/) {
    const int error = errno;
    if (watched >= 0 && is_readable(watched)) kill(getpid(), SIGTERM);
    errno = error;
  }

  static inline volatile std::sig_atomic_t watched = -1;
};

}  // namespace cordon
