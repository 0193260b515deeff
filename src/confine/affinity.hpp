#pragma once

#include <sys/types.h>

#include <vector>

namespace cordon {

// The CPUs that this process may run on. Empty if the kernel does not say.
std::vector<int> own_cpus();

// False, with errno set, if it cannot be done. Process 0 is this one.
bool keep_to_cpus(pid_t process, const std::vector<int>& cpus);

}  // namespace cordon
