#pragma once

#include <poll.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace cordon {

// Moves bytes between two descriptors, and never keeps the supervisor from its clock for long.
// It reads only when it has nothing left to write, so a slow reader slows the command down.
class Pump {
 public:
  // Turns what was read into what is written. Called once more with nothing at the end.
  using Transform = std::function<std::string(std::string_view bytes)>;

  // `owned` is the end in the sandbox's direction, closed when the pump stops. A negative `to`
  // drops the bytes.
  Pump(int from, int to, Fd owned, Transform transform = {});

  // What to wait for. The descriptor is negative once there is nothing.
  pollfd interest() const;
  void advance();
  // No writer is left: take what is there without waiting for an end of file.
  void finish_reading() { finishing_ = true; }
  bool has_work() const { return !pending_.empty() || (finishing_ && from_ >= 0); }

  size_t unwritten() const { return pending_.size() - written_; }
  int write_error() const { return write_error_; }

 private:
  void read_some();
  void write_some();

  int from_, to_;
  Fd owned_;
  Transform transform_;
  std::string pending_;
  size_t written_ = 0;
  bool finishing_ = false;
  int write_error_ = 0;
};

}  // namespace cordon
