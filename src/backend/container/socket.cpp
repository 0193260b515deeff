#include "backend/container/socket.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {
namespace {

template <typename Call>
Fd socket_at(const std::string& path, int type, Call bind_or_connect) {
  sockaddr_un address{AF_UNIX};
  if (path.copy(address.sun_path, sizeof address.sun_path - 1) < path.size()) {
    throw SystemError(concat("use the socket ", quote(path)), ENAMETOOLONG);
  }
  Fd made(check(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "make a socket"));
  check(bind_or_connect(made.get(), reinterpret_cast<sockaddr*>(&address), sizeof address),
        "use the socket", path);
  return made;
}

}  // namespace

Fd connect_to_socket(const std::string& path, int type) { return socket_at(path, type, connect); }

Fd listen_at_socket(const std::string& path, int type) {
  Fd listener = socket_at(path, type, bind);
  check(chmod(path.c_str(), 0666), "open up", path);
  check(listen(listener.get(), 1), "listen at", path);
  return listener;
}

}  // namespace cordon
