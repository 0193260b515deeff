#pragma once

#include <fcntl.h>
#include <sys/signalfd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/fd.hpp"

// For the events that Linux tells only by a signal.
namespace cordon {

// Readable while `signal` is pending. It stays blocked from here on.
inline Fd catch_events(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  check(sigprocmask(SIG_BLOCK, &set, nullptr), "block a signal");
  return Fd(check(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "watch for a signal"));
}

// Has the events of `source` raise `signal` in this thread.
inline void raise_events(int source, int signal) {
  const f_owner_ex owner{F_OWNER_TID, gettid()};
  check(fcntl(source, F_SETOWN_EX, &owner), "ask for a signal");
  check(fcntl(source, F_SETSIG, signal), "ask for a signal");
}

inline void take_event(int caught) {
  signalfd_siginfo signal;
  [[maybe_unused]] const ssize_t taken = read(caught, &signal, sizeof signal);
}

}  // namespace cordon
