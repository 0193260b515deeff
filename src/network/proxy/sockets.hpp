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

// Parses an address that is a constant in this program.
IpAddress ip(std::string_view literal);
// Returns 127.0.0.1 and ::1.
std::vector<IpAddress> loopback_addresses();

void set_option(int socket, int level, int name, int value);
// Returns no socket, and sets errno, on failure.
Fd tcp_socket(bool v4);
// Starts a connection. Returns false, and sets errno, if it failed at once.
bool start_connecting(int socket, SocketAddress to);
bool is_connected(int socket);
// Returns 0 or the errno of a connection attempt. Call it once the socket is writable.
int connection_error(int socket);
void keep_alive(int socket);
// Listens for clients on this host, and keeps their sockets alive.
void listen_at(int socket, SocketAddress address);
// Listens at 127.0.0.1 and, if the host has IPv6, at ::1. Port 0 picks one free port for both.
std::vector<Fd> listen_on_loopback(uint16_t port);
// Returns whether an IPv6 socket failed with this errno because the host has no IPv6.
bool lacks_ipv6(int error);
// Makes closing the socket reset the connection, so that the peer cannot take it for a clean end.
void reset_on_close(int socket);

// system_linux.cpp and system_posix.cpp define the rest, since Linux has better calls for it.

// These two return no socket, and set errno, on failure.
Fd stream_socket(int family);
Fd accept_client(int listener);
// Tunes a connection that never leaves this host, where there is no congestion to avoid.
void tune_for_this_host(int socket);
// Makes a socket send its first keep-alive probe before a router would forget the connection.
void probe_early(int socket);

// Returns nothing on a system that can only copy bytes.
std::optional<Pipe> pipe_for_splicing(size_t size);
// Moves bytes between a socket and such a pipe, without waiting. `more` holds back a short packet.
ssize_t splice_bytes(int from, int to, size_t most, bool more);

}  // namespace cordon
