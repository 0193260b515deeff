#pragma once

#include <sys/types.h>

// These functions find the descendants of this process, a subreaper, in the host's /proc.
namespace cordon {

// Takes a process or a thread.
bool is_descendant(pid_t process);
bool is_group_of_descendants(pid_t group);

// Call it until none is left, since the children of those that it kills become this process's.
void kill_children();

}  // namespace cordon
