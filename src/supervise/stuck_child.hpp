#pragma once

#include <sys/types.h>

// A process that waits for a file system's server does not end until that answers, even of SIGKILL.
namespace cordon {

// How long a run that is out of time or cancelled waits for the processes that it has killed.
inline constexpr int kKillPatienceMs = 3000;

// Reaps a child that has been sent SIGKILL, unless it takes longer than `patience_ms` to end.
void reap_unless_stuck(pid_t child, int patience_ms);

// Whether one was given up on. A wait for all children might then never return.
bool has_stuck_child();

}  // namespace cordon
