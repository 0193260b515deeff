#pragma once

#include <sys/ioctl.h>
#include <termios.h>

namespace cordon {

struct PrivateTerminal {
  termios settings;
  winsize size;
  bool foreground;  // otherwise the command stops at its first read, which the supervisor sees
};

// In place of a descriptor: the stream is that terminal.
inline constexpr int kPrivateTerminal = -2;

}  // namespace cordon
