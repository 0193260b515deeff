#pragma once

#include <csignal>
#include <cstdint>
#include <optional>

#include "base/fd.hpp"

namespace cordon {

// The signals that a supervisor answers for its command, as a descriptor. They stay blocked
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

// How long a command has to end by itself once it has been asked to.
inline constexpr uint64_t kGraceMs = 5000;

inline bool asks_to_end(int signal) {
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

// Stops this process, or its whole job, until it is continued or `wake_in_ms` have passed. The
// timer keeps a command that stops its supervisor from outlasting its limits.
void suspend(int signal, bool whole_job, std::optional<uint64_t> wake_in_ms);

}  // namespace cordon
