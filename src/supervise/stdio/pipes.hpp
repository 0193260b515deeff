#pragma once

#include <poll.h>
#include <sys/ioctl.h>

#include <memory>

#include "base/file.hpp"

// What keeps a command away from the caller's own pipes. pipes_linux.cpp and pipes_macos.cpp define
// these.
namespace cordon {

// Whether whoever holds one end of a pipe can open the other, as through /proc/self/fd.
bool pipes_can_be_reopened();

inline size_t bytes_in_pipe(int fd) {
  int count = 0;
  return ioctl(fd, FIONREAD, &count) == 0 ? count : 0;
}

// Fills the command's stdin from the caller's. Once it is destroyed, the next reader of the
// caller's goes on from where the command stopped.
class Input {
 public:
  virtual ~Input() = default;
  // Says what to wait for. The descriptor is negative once there is nothing.
  virtual pollfd interest() const = 0;
  virtual void advance() = 0;
  virtual void settle() {}
  // Whether the command has read bytes that another reader of the caller's took too.
  virtual bool is_torn() const { return false; }
};

// Makes a pipe larger, so that each wake-up moves more of a large stream.
void widen_pipe(int fd);

// The rest is only for systems where pipes can be reopened.

// Copies the pipe `given` into `inner`, and takes from it only what has been read there.
std::unique_ptr<Input> lend_pipe(int given, Pipe inner);
// Moves bytes without a copy, without waiting, and without splitting a write of up to PIPE_BUF.
// Returns as write() does.
ssize_t move_between_pipes(int from, int to);

}  // namespace cordon
