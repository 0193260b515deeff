#pragma once

#include "confine/launch.hpp"

// The first process of a container, which is cordon-helper, and how the supervisor instructs it.
namespace cordon {

inline constexpr const char* kContainerInit = "/.cordon/init";
inline constexpr const char* kContainerSocket = "/.cordon/socket";

// With `own_namespaces`, init makes a user and a network namespace that belong to the caller. Only
// in those can an ordinary user have another identity or the relay, if the engine runs as root.
void send_launch(int channel, const Launch& launch, bool own_namespaces);

[[noreturn]] void become_container_init();

// The socket that init connects to.
Fd listen_for_init(const std::string& path);

}  // namespace cordon
