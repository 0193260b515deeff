#pragma once

namespace cordon {

// While this lasts, a shutdown of the channel's other end sends this process SIGTERM, which every
// backend takes for a cancel. Nothing else may be left to read, and a process has one at a time.
class CancelWatch {
 public:
  explicit CancelWatch(int channel);
  CancelWatch(const CancelWatch&) = delete;
  CancelWatch& operator=(const CancelWatch&) = delete;
  ~CancelWatch();
};

}  // namespace cordon
