#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdint>

#include "conformance/probe/probe.hpp"

namespace cordon::probe {
namespace {

using Call = int (*)(int, const sockaddr*, socklen_t);

// These give the socket, or -1.
int call_with(Call call, int type, const void* address, size_t size) {
  const auto* general = static_cast<const sockaddr*>(address);
  const int fd = socket(general->sa_family, type, 0);
  return fd >= 0 && call(fd, general, size) == 0 ? fd : -1;
}

int on_loopback(Call call, int type, long port) {
  const sockaddr_in address{AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
  return call_with(call, type, &address, sizeof address);
}

// A name that starts with "@" is abstract.
int on_name(Call call, std::string_view name) {
  sockaddr_un address{AF_UNIX};
  const size_t length = name.copy(address.sun_path, sizeof address.sun_path - 1);
  if (name.starts_with('@')) address.sun_path[0] = '\0';
  return call_with(call, SOCK_STREAM, &address, offsetof(sockaddr_un, sun_path) + length);
}

bool serve_on_loopback(char** /*words*/) {
  const int server = on_loopback(bind, SOCK_STREAM, 0);
  if (server < 0 || listen(server, 1) < 0) return false;
  sockaddr_in address{};
  socklen_t size = sizeof address;
  need(getsockname(server, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return on_loopback(connect, SOCK_STREAM, ntohs(address.sin_port)) >= 0;
}

// The folder comes apart from the name, since an address holds only a short path.
bool serve_on_name(char** words) {
  if (chdir(words[0]) < 0) return false;
  const int server = on_name(bind, words[1]);
  if (server < 0) return false;
  const bool served = listen(server, 1) == 0 && on_name(connect, words[1]) >= 0;
  unlink(words[1]);
  return served;
}

constexpr std::array kActs{
    Act{"connect-tcp", 1,
        [](char** words) { return on_loopback(connect, SOCK_STREAM, number(words[0])) >= 0; }},
    Act{"send-udp", 1,
        [](char** words) {
          const int fd = on_loopback(connect, SOCK_DGRAM, number(words[0]));
          return fd >= 0 && write(fd, kCanary.data(), kCanary.size()) > 0;
        }},
    Act{"serve-tcp", 0, serve_on_loopback},
    Act{"connect-unix", 2,
        [](char** words) { return chdir(words[0]) == 0 && on_name(connect, words[1]) >= 0; }},
    Act{"serve-unix", 2, serve_on_name},
    Act{"socket-pair", 0,
        [](char**) {
          std::array<int, 2> ends{};
          return socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0;
        }},
    Act{"netlink", 1,
        [](char** words) {
          return socket(AF_NETLINK, SOCK_RAW, static_cast<int>(number(words[0]))) >= 0;
        }},
};

}  // namespace

std::span<const Act> socket_acts() { return kActs; }

}  // namespace cordon::probe
