#pragma once

#include "base/fd.hpp"
#include "confine/launch.hpp"

// The command's parent uses these, be it a sandbox's init or a subreaper.
namespace cordon {

struct Child {
  pid_t pid;  // 0 in the child
  Fd pidfd;
};
Child fork_with(uint64_t flags, int cgroup = -1);

// Starts a session in which no signal interrupts, and returns a signalfd for SIGCHLD.
Fd leave_callers_session();

// Makes the pty of `master` this session's terminal, and returns its other end.
Fd take_terminal(int master, const PrivateTerminal& wanted);

// Gives the command a process group, and the terminal if it is to start in the foreground.
void make_command_group(const Launch& launch, pid_t command, int terminal);

}  // namespace cordon
