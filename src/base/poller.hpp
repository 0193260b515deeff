#pragma once

#include <poll.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

// Every wait for descriptors. Deadlines are times by monotonic_ms().
namespace cordon {

inline constexpr uint64_t kNever = UINT64_MAX;

// A Poller waits once. Fill a new one for each wait, with what is of interest at that moment.
class Poller {
 public:
  // A negative descriptor is left out.
  void watch(pollfd interest, std::function<void(short events)> handler);
  void on_readable(
      int descriptor, std::function<void()> handler = [] {});
  // The earliest deadline counts.
  void wake_at(uint64_t deadline_ms) { deadline_ms_ = std::min(deadline_ms_, deadline_ms); }
  uint64_t deadline() const { return deadline_ms_; }

  // Calls the handlers of those that are ready, in the order in which they were added. Returns
  // false if the deadline or a signal came first.
  bool wait();

 private:
  std::vector<pollfd> interests_;
  std::vector<std::function<void(short)>> handlers_;
  uint64_t deadline_ms_ = kNever;
};

// These return false if the deadline passes first.
bool wait_until_ready(pollfd interest, uint64_t deadline_ms);
bool readable_within(int descriptor, uint64_t patience_ms);
inline bool is_readable(int descriptor) { return readable_within(descriptor, 0); }

}  // namespace cordon
