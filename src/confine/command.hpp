#pragma once

#include "confine/launch.hpp"

namespace cordon {

// The command's process, from clone to execve. `init` is its channel to init.
[[noreturn]] void become_command(const Launch& launch, std::array<int, 3> stdio, int supervisor,
                                 int init);

}  // namespace cordon
