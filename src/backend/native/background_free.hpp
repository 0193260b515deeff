#pragma once

#include "base/fd.hpp"

namespace cordon {

// Whoever lets go of a mount namespace last waits while the kernel unmounts all of it, which takes
// a third as long as a start. This holds one until the process exits, and then leaves that wait to
// a thread of the kernel's, so that no process of Cordon's has to outlive the run.
// It does nothing if the private folders hold much, since the next run may need that memory.
void free_after_exit(const Fd& root, Fd mount_namespace);

}  // namespace cordon
