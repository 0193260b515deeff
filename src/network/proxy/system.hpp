#pragma once

#include <optional>

#include "base/file.hpp"

// The calls of the relay that Linux makes better than POSIX can. system_linux.cpp and
// system_posix.cpp define them.
namespace cordon {

// These are non-blocking and close-on-exec, or none with errno set.
Fd stream_socket(int family);
Fd accept_client(int listener);
// For a connection that never leaves this host, where there is no congestion to avoid.
void tune_for_this_host(int socket);
// Has a socket that is kept alive send its first probe sooner than a router forgets it.
void probe_early(int socket);

// None where bytes can only be copied.
std::optional<Pipe> pipe_for_splicing(size_t size);
// Between a socket and such a pipe, without waiting. With `more`, a short packet is held back.
ssize_t splice_bytes(int from, int to, size_t most, bool more);

}  // namespace cordon
