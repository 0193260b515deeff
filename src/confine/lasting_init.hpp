#pragma once

#include "confine/command_parent.hpp"

namespace cordon {

struct InitChannels {
  int supervisor;
  int entries;   // init closes it as soon as the sandbox begins to end
  int children;  // a signalfd for SIGCHLD
};

// A lasting sandbox's init stays in here after the set-up. It forks a parent for each command, and
// ends the sandbox when the supervisor says so or dies.
[[noreturn]] void serve_entries(const Plan& plan, const SharedByCommands& shared,
                                InitChannels channels);

}  // namespace cordon
