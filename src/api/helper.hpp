#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "runner/pool/ticket.hpp"

namespace cordon {

// A cordon-helper that serves a pool. It is started by exec, so it costs the same from any process,
// and it is tied to a descriptor, so it outlives the thread that started it.
class Helper {
 public:
  // `options` is JSON; empty for a pool that serves one run.
  explicit Helper(const std::string& options);
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  // Waits for the helper, which waits for its runs.
  ~Helper();

  // Why it serves nothing.
  const std::optional<Result>& failure() const { return failure_; }
  // A negative stream gets a pipe.
  Ticket take(const std::string& policy, const std::array<int, 3>& streams);
  // False in a forked child, which must leave the parent's runs alone.
  bool is_ours() const { return owner_ == getpid(); }

 private:
  void start(const std::string& options);

  const pid_t owner_ = getpid();
  std::mutex turn_;
  Fd channel_;
  pid_t child_ = -1;
  Fd pidfd_;
  std::optional<Result> failure_;
};

}  // namespace cordon
