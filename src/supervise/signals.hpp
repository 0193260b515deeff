#pragma once

#include <csignal>
#include <cstdint>
#include <optional>

#include "base/fd.hpp"
#include "base/poller.hpp"

namespace cordon {

// Delivers the signals that a supervisor answers through a descriptor. They stay blocked
// afterwards, so that a late one cannot cost the receipt.
class Signals {
 public:
  Signals();

  int fd() const { return fd_.get(); }

  struct Received {
    int number;
    bool from_keyboard;
  };
  std::optional<Received> take() const;

 private:
  Fd fd_;
};

// A command has this long to end by itself once it has been asked to.
inline constexpr uint64_t kGraceMs = 5000;

inline bool asks_to_end(int signal) {
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

// Sends this process SIGCONT from that time on, by monotonic_ms(), for as long as it lives. So a
// command that stops its supervisor does not outlast its limits.
class ContinueTimer {
 public:
  explicit ContinueTimer(uint64_t at_ms);
  ContinueTimer(const ContinueTimer&) = delete;
  ContinueTimer& operator=(const ContinueTimer&) = delete;
  ~ContinueTimer();

 private:
  std::optional<void*> timer_;
};

// Stops this process, or its whole job, until it is continued or the time `wake_at_ms` has come.
void suspend(int signal, bool whole_job, uint64_t wake_at_ms = kNever);

}  // namespace cordon
