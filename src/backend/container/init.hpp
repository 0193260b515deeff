#pragma once

#include "confine/launch.hpp"

// The first process of a container, which is cordon-helper, and how the supervisor instructs it.
namespace cordon {

// In the engine's own /dev, where the image has no files that could stand in their way.
inline constexpr const char* kContainerInit = "/dev/.cordon/init";
inline constexpr const char* kContainerSocket = "/dev/.cordon/socket";

// With `own_namespaces`, init makes a user and a network namespace that belong to the caller. Only
// in those can an ordinary user have another identity or the relay, if the engine runs as root.
void send_launch(int channel, const Launch& launch, bool own_namespaces);

[[noreturn]] void become_container_init();

}  // namespace cordon
