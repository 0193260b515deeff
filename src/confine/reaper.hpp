#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "confine/launch.hpp"

namespace cordon {

// Returns nothing if the supervisor is gone.
std::optional<Order> receive_order(int channel, std::vector<Fd>* descriptors = nullptr);
// The time by which the last order with a clock wants the run ended, or kNever.
uint64_t ordered_deadline();
// Sends kEnded, with the CPU time of all that has been reaped.
void report_end(int channel, int status, bool timed_out);

// A process that has a debugger dies without a word to its parent, which still gets its children.
// So killing is repeated by the clock.
inline constexpr int kKillAgainMs = 10;

struct Reaping {
  pid_t command;
  int channel;
  int children;        // a signalfd for SIGCHLD
  int terminal;        // the pty, or -1
  void (*kill_all)();  // kills at least every child
  int requests = -1;   // `answer` is called whenever it is readable
  std::function<void()> answer;
  // If set, what a command has started outlives it, unless it was killed. This is then called after
  // kEnded, and does not return.
  std::function<void()> keep_the_rest;
};

// The command's parent stays in here after the set-up. It reaps children and carries out orders
// until the command ends, and then kills everything else.
[[noreturn]] void reap(const Reaping& reaping);

// Returns once this process has no child left.
void kill_and_reap(void (*kill_all)());

}  // namespace cordon
