#include "network/proxy/sockets.hpp"

#include <netinet/tcp.h>

#include <cstring>

#include "base/error.hpp"
#include "policy/hosts.hpp"

namespace cordon {

SocketAddress::SocketAddress(const IpAddress& address, uint16_t port) {
  const auto wire = address.wire();
  if (address.is_v4()) {
    v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&v4.sin_addr, wire.data(), wire.size());
    size = sizeof v4;
  } else {
    v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::memcpy(&v6.sin6_addr, wire.data(), wire.size());
  }
}

SocketAddress SocketAddress::of(int socket) {
  SocketAddress own;
  check(getsockname(socket, own.raw(), &own.size), "inspect a socket");
  return own;
}

IpAddress SocketAddress::address() const {
  return v4.sin_family == AF_INET ? IpAddress::from_bytes(&v4.sin_addr, sizeof v4.sin_addr)
                                  : IpAddress::from_bytes(&v6.sin6_addr, sizeof v6.sin6_addr);
}

IpAddress ip(std::string_view literal) { return IpAddress::parse(literal).value(); }

std::vector<IpAddress> loopback_addresses() { return {ip("127.0.0.1"), ip("::1")}; }

void set_option(int socket, int level, int name, int value) {
  check(setsockopt(socket, level, name, &value, sizeof value), "set a socket option");
}

Fd tcp_socket(bool v4) {
  Fd made = stream_socket(v4 ? AF_INET : AF_INET6);
  // The program at the far end has already chosen when to send.
  if (made) set_option(made.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  return made;
}

bool lacks_ipv6(int error) { return error == EAFNOSUPPORT || error == EADDRNOTAVAIL; }

bool start_connecting(int socket, SocketAddress to) {
  return connect(socket, to.raw(), to.size) == 0 || errno == EINPROGRESS;
}

bool is_connected(int socket) {
  SocketAddress peer;
  return getpeername(socket, peer.raw(), &peer.size) == 0;
}

int connection_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) < 0 ? errno : error;
}

// macOS refuses options once a connection has failed, which the next call will show.
void keep_alive(int socket) {
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  probe_early(socket);
}

void listen_at(int socket, SocketAddress address) {
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  // Only a probe tells a client that has gone from one that has merely finished sending.
  keep_alive(socket);
  tune_for_this_host(socket);
  if (bind(socket, address.raw(), address.size) < 0 || listen(socket, SOMAXCONN) < 0) {
    const int error = errno;
    throw SystemError("listen at " + Endpoint{address.address().text(), address.port()}.text(),
                      error);
  }
}

std::vector<Fd> listen_on_loopback(uint16_t port) {
  std::vector<Fd> listeners;
  for (const IpAddress& address : loopback_addresses()) {
    try {
      Fd listener = tcp_socket(address.is_v4());
      listen_at(check(listener.get(), "make a socket"), {address, port});
      port = SocketAddress::of(listener.get()).port();
      listeners.push_back(std::move(listener));
    } catch (const SystemError& error) {
      if (address.is_v4() || !lacks_ipv6(error.code())) throw;
    }
  }
  return listeners;
}

void reset_on_close(int socket) {
  const linger at_once{1, 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace cordon
