#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/file.hpp"
#include "policy/address.hpp"

// Sockets are non-blocking and close-on-exec.
namespace cordon {

struct SocketAddress {
  SocketAddress() = default;
  SocketAddress(const IpAddress& address, uint16_t port);
  static SocketAddress of(int socket);

  IpAddress address() const;
  uint16_t port() const { return ntohs(v4.sin_port); }
  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&v6); }

  union {
    sockaddr_in6 v6{};
    sockaddr_in v4;
  };
  socklen_t size = sizeof v6;
};

// For an address that the program itself spells out.
IpAddress ip(std::string_view literal);
// 127.0.0.1 and ::1.
std::vector<IpAddress> loopback_addresses();

void set_option(int socket, int level, int name, int value);
// None, with errno set, on failure.
Fd tcp_socket(bool v4);
// Starts a connection. False, with errno set, if it failed at once.
bool start_connecting(int socket, SocketAddress to);
bool is_connected(int socket);
// How a connection went, once its socket is writable: 0 or an errno.
int connection_error(int socket);
void keep_alive(int socket);
// Its clients are on this host, and their sockets are kept alive.
void listen_at(int socket, SocketAddress address);
// At the host's 127.0.0.1 and, if it has IPv6, at ::1. With port 0, at any one port.
std::vector<Fd> listen_on_loopback(uint16_t port);
// Whether an IPv6 socket failed with this errno because the host has no IPv6.
bool lacks_ipv6(int error);
// Makes closing the socket reset the connection, so that the peer cannot take it for a clean end.
void reset_on_close(int socket);

// Linux has better calls for the rest than POSIX. system_linux.cpp and system_posix.cpp define
// them.

// These two return no socket, and set errno, on failure.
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
