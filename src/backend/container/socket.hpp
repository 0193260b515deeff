#pragma once

#include <string>

#include "base/fd.hpp"

// Two Unix sockets have a path: the engine's, and the one that a container's init connects to.
namespace cordon {

Fd connect_to_socket(const std::string& path, int type);
// Listens for one client. Any user may connect, so the folder has to be private.
Fd listen_at_socket(const std::string& path, int type);

}  // namespace cordon
