#pragma once

#include <sys/ioctl.h>
#include <termios.h>

namespace cordon {

struct PrivateTerminal {
  termios settings;
  winsize size;
  bool foreground;  // otherwise the command stops at its first read, which the supervisor sees
};

// This stands in for the descriptor of a stream that is the private terminal.
inline constexpr int kPrivateTerminal = -2;

}  // namespace cordon
