#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "confine/launch.hpp"

namespace cordon {

// Returns nothing if the supervisor is gone.
std::optional<Order> receive_order(int channel);

struct Reaping {
  pid_t command;
  int channel;
  int children;        // a signalfd for SIGCHLD
  int terminal;        // the pty, or -1
  void (*kill_all)();  // kills at least every child
  int requests = -1;   // `answer` is called whenever it is readable
  std::function<void()> answer;
};

// The command's parent stays in here after the set-up. It reaps children and carries out orders
// until the command ends, and then kills everything else.
[[noreturn]] void reap(const Reaping& reaping);

// Returns once this process has no child left.
void kill_and_reap(void (*kill_all)());

}  // namespace cordon
