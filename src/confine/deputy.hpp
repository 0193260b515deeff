#pragma once

#include <linux/openat2.h>

#include <array>
#include <climits>

#include "confine/cgroup_entry.hpp"
#include "plan/plan.hpp"

// A filter sees only registers, so it has to refuse openat2 and setgid modes to root's command, and
// i386's socketcall to everyone. The deputy makes the harmless ones in the command's place, from a
// copy of their arguments that the command cannot change.
//
// It has the command's identity, root folder, cgroup and namespaces, and no capability. It stays
// outside the PID namespace, so the command can neither signal nor trace it.
namespace cordon {

// One message. A descriptor comes with it: the folder where `path` starts, or the file itself if
// that is empty, or for sockets the caller's memory.
struct Errand {
  enum Kind { kOpen, kChangeMode, kSocket, kSocketPair } kind;
  uint64_t id;  // of the waiting call
  open_how how;
  mode_t umask;
  std::array<uint32_t, 4> socket_arguments;
  std::array<char, PATH_MAX> path;
};

// `process` is the folder in /proc of one of the command's threads.
[[noreturn]] void become_deputy(const Plan& plan, const CgroupEntry& cgroup, int process,
                                int listener, int channel);

// Ends a waiting call. A negative result is an errno.
void answer_call(int listener, uint64_t id, int result, uint32_t flags = 0);

}  // namespace cordon
