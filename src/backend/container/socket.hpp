#pragma once

#include <string>

#include "base/fd.hpp"

// Unix sockets with a path: the engine's, and the one that a container's init connects to.
namespace cordon {

Fd connect_to_socket(const std::string& path, int type);
// For one client, of any user: its folder has to be private.
Fd listen_at_socket(const std::string& path, int type);

}  // namespace cordon
