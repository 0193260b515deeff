#pragma once

#include <sys/types.h>

#include <set>

// These functions find the descendants of this process, a subreaper, in /proc.
namespace cordon {

// Takes a process or a thread.
bool is_descendant(pid_t process);
bool is_group_of_descendants(pid_t group);

// Call it until none is left, since the children of those that it kills become this process's.
void kill_children();
// Returns whether there was such a child. `proc` is where /proc is mounted.
bool kill_children_but(const std::set<pid_t>& spared, const char* proc);

}  // namespace cordon
