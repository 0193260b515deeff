#pragma once

#include <linux/filter.h>

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "plan/plan.hpp"

// A process puts these restrictions on itself. Landlock and seccomp need no_new_privs first.
namespace cordon {

void load_filter(std::span<const sock_filter> program);
// Returns the descriptor on which the program's notifications arrive.
Fd load_listening_filter(std::span<const sock_filter> program);
// Joins a process's IPC namespace, and opens the folder of its POSIX message queues. That is
// mounted nowhere, so restrict_sockets() keeps it writable only for a process that holds it open.
Fd open_message_queues(int pidfd);
// With `only_own_programs`, no program runs that lies outside the root, as /proc/self/exe does.
void restrict_sockets(const SocketRules& rules, bool only_own_programs = false);
void set_rlimits(const std::map<std::string, uint64_t>& rlimits);
// Anyone who sees a process can read its command line. After this it shows only "cordon".
void wipe_command_line();

}  // namespace cordon
