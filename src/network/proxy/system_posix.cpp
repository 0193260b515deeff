#include "base/error.hpp"
#include "network/proxy/sockets.hpp"

namespace cordon {
namespace {

Fd with_flags(int number) {
  Fd socket(number);
  if (!socket || fcntl(number, F_SETFD, FD_CLOEXEC) < 0 || fcntl(number, F_SETFL, O_NONBLOCK) < 0) {
    return {};
  }
  return socket;
}

}  // namespace

Fd stream_socket(int family) { return with_flags(socket(family, SOCK_STREAM, 0)); }

Fd accept_client(int listener) { return with_flags(accept(listener, nullptr, nullptr)); }

void tune_for_this_host(int /*socket*/) {}

void probe_early(int /*socket*/) {}

std::optional<Pipe> pipe_for_splicing(size_t /*size*/) { return {}; }

ssize_t splice_bytes(int /*from*/, int /*to*/, size_t /*most*/, bool /*more*/) {
  throw SystemError("splice", ENOSYS);
}

}  // namespace cordon
