#include <netinet/tcp.h>

#include <array>

#include "network/proxy/sockets.hpp"

namespace cordon {

Fd stream_socket(int family) {
  return Fd(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

Fd accept_client(int listener) {
  return Fd(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

// BBR, which some hosts use, paces packets with timers and halves the speed. Anyone may ask for
// Reno.
void tune_for_this_host(int socket) { setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", 4); }

void probe_early(int socket) { set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 75); }

std::optional<Pipe> pipe_for_splicing(size_t size) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) < 0) return {};
  fcntl(ends[0], F_SETPIPE_SZ, size);  // a smaller one is only slower
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

ssize_t splice_bytes(int from, int to, size_t most, bool more) {
  return splice(from, nullptr, to, nullptr, most, SPLICE_F_NONBLOCK | (more ? SPLICE_F_MORE : 0));
}

}  // namespace cordon
