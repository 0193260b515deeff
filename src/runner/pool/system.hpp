#pragma once

#include <cstddef>
#include <vector>

// What the pool needs and POSIX lacks: see system_linux.cpp and system_macos.cpp.
namespace cordon {

// How many this process may run on.
size_t usable_cpus();

// For a worker that has just been forked. It closes every descriptor but `kept`, and has the worker
// killed with its parent where the system can. Elsewhere the parent's death cancels the run.
void part_from_pool(const std::vector<int>& kept);

}  // namespace cordon
