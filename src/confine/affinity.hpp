#pragma once

#include <sys/types.h>

#include <vector>

namespace cordon {

// Lists the CPUs that this process may run on, or none if the kernel does not say.
std::vector<int> own_cpus();

// Returns false, with errno set, on failure. Process 0 is this one.
bool keep_to_cpus(pid_t process, const std::vector<int>& cpus);

}  // namespace cordon
