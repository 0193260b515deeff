#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <vector>

#include "base/fd.hpp"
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

}  // namespace cordon
