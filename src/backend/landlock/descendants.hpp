#pragma once

#include <sys/types.h>

// The processes beneath this one, which is a subreaper, as the host's /proc shows them.
namespace cordon {

// Takes a process or a thread.
bool is_descendant(pid_t process);
bool is_group_of_descendants(pid_t group);

// Call it until none is left, since the children of those that it kills become this process's.
void kill_children();

}  // namespace cordon
