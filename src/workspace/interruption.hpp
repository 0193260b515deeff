#pragma once

#include <cstdint>
#include <mutex>
#include <stdexcept>

#include "supervise/signals.hpp"

// Long work that a signal ends by an exception, so that it can still clean up and report.
namespace cordon {

struct Interrupted : std::runtime_error {
  explicit Interrupted(int number)
      : std::runtime_error("it was cancelled by a signal"), signal(number) {}
  int signal;
};

// While one lives, stop_if_asked() answers the signals that ask the process to end.
class Interruptible {
 public:
  // The work may go on for `grace_ms` after the signal.
  explicit Interruptible(uint64_t grace_ms = 0);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  friend void stop_if_asked();

  const Signals signals_;
  const uint64_t grace_ms_;
  Interruptible* const outer_;
  std::mutex guard_;
  int signal_ = 0;
  uint64_t deadline_ms_ = 0;
};

// Throws Interrupted. Any thread may call it.
void stop_if_asked();

}  // namespace cordon
