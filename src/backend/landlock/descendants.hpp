#pragma once

#include <sys/types.h>

// The processes beneath this one, which is a subreaper, as the host's /proc shows them.
namespace cordon {

// Takes a process or a thread.
bool is_descendant(pid_t process);
bool is_group_of_descendants(pid_t group);

// Their own children become this process's, for the next call.
void kill_children();

}  // namespace cordon
