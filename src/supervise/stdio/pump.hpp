#pragma once

#include <poll.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace cordon {

// Writes once to a descriptor of the caller's. It fails with EINTR rather than wait for long.
ssize_t write_briefly(int fd, std::string_view bytes);

// Moves bytes between two descriptors, and never keeps the supervisor from its clock for long.
// It reads only when it has nothing left to write, so a slow reader slows the command down.
class Pump {
 public:
  // Turns what was read into what is written. Called once more with nothing at the end.
  using Transform = std::function<std::string(std::string_view bytes)>;

  // `owned` is the end in the sandbox's direction, which is non-blocking, and is closed when the
  // pump stops. A negative `to` drops the bytes.
  Pump(int from, int to, Fd owned, Transform transform = {});

  // Says what to wait for. The descriptor is negative once there is nothing.
  pollfd interest() const;
  void advance();
  // This has an event once the pipe that it writes to has lost its reader. Call abandon() then.
  pollfd reader_alarm() const { return {to_pipe_ && from_ >= 0 ? to_ : -1, 0}; }
  void abandon();
  // No writer is left: take what is there without waiting for an end of file.
  void finish_reading() { finishing_ = true; }
  // Call it ahead of finish_reading() if writers may be left. The first call returns a copy of the
  // source, unless that has ended.
  Fd stop_after_what_is_there();
  bool has_work() const { return !pending_.empty() || (finishing_ && from_ >= 0); }
  bool awaits_room() const { return !pending_.empty() || is_full_; }

  size_t unwritten() const { return pending_.size() - written_; }
  int destination() const { return to_; }
  int write_error() const { return write_error_; }

 private:
  void move_some();
  void read_some(size_t most);
  void write_some();
  void fail(int error);

  int from_, to_;
  Fd owned_;
  Transform transform_;
  bool to_pipe_ = false;
  bool to_may_wait_ = true;
  bool moves_ = false;  // from pipe to pipe, unchanged
  bool is_full_ = false, is_wide_ = false;
  std::string pending_;
  size_t written_ = 0;
  size_t readable_ = SIZE_MAX;  // how much more may be read
  bool finishing_ = false;
  int write_error_ = 0;
};

}  // namespace cordon
