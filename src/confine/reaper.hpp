#pragma once

#include <sys/types.h>

#include <optional>

#include "confine/launch.hpp"

namespace cordon {

// Nothing if the supervisor is gone.
std::optional<Order> receive_order(int channel);

// Init's life after the set-up: it reaps and carries out orders until the command ends, and then
// ends everything else. `children` is a signalfd for SIGCHLD; `terminal` is the pty, or -1.
[[noreturn]] void reap(pid_t command, int channel, int children, int terminal);

}  // namespace cordon
