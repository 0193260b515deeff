#pragma once

#include <cstddef>

// What the pool needs and POSIX lacks: see system_linux.cpp and system_macos.cpp.
namespace cordon {

// How many this process may run on.
size_t usable_cpus();

// After a fork, the first write to each page is slow. This makes those writes now. Only a hint.
void unshare_memory();

}  // namespace cordon
