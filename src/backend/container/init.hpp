#pragma once

#include "confine/launch.hpp"

// A container's first process is cordon-helper. The supervisor sends it what to run.
namespace cordon {

// These are in the engine's own /dev, where no file of the image can be in their way.
inline constexpr const char* kContainerInit = "/dev/.cordon/init";
inline constexpr const char* kContainerSocket = "/dev/.cordon/socket";

// With `own_namespaces`, init makes a user and a network namespace that belong to the caller. Only
// in those can an ordinary user have another identity or the relay, if the engine runs as root.
void send_launch(int channel, const Launch& launch, bool own_namespaces);

[[noreturn]] void become_container_init();

}  // namespace cordon
