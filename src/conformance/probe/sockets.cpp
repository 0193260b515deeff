#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "base/base64.hpp"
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

sockaddr_in address_of(in_addr_t host, long port) {
  return {
      .sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port)), .sin_addr = {host}};
}

int on_loopback(Call call, int type, long port) {
  const sockaddr_in address = address_of(htonl(INADDR_LOOPBACK), port);
  return call_with(call, type, &address, sizeof address);
}

// A name that starts with "@" is abstract.
int on_name(Call call, std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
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

// The folder is a separate word, since an address holds only a short path.
bool serve_on_name(char** words) {
  if (chdir(words[0]) < 0) return false;
  const int server = on_name(bind, words[1]);
  if (server < 0) return false;
  const bool served = listen(server, 1) == 0 && on_name(connect, words[1]) >= 0;
  unlink(words[1]);
  return served;
}

// Connects as a client would, through http://[USER:PASSWORD@]ADDRESS:PORT if http_proxy is set.
bool connect_by_proxy(char** words) {
  const char* variable = std::getenv("http_proxy");
  if (!variable) return on_loopback(connect, SOCK_STREAM, number(words[0])) >= 0;
  std::string proxy(variable);
  proxy.erase(0, std::strlen("http://"));
  std::string request = std::string("CONNECT 127.0.0.1:") + words[0] + " HTTP/1.1\r\n";
  if (const size_t at = proxy.find('@'); at != std::string::npos) {
    request += "Proxy-Authorization: Basic " + base64(proxy.substr(0, at)) + "\r\n";
    proxy.erase(0, at + 1);
  }
  request += "\r\n";
  const size_t colon = proxy.find(':');
  const sockaddr_in address =
      address_of(inet_addr(proxy.substr(0, colon).c_str()), number(&proxy[colon + 1]));
  const int fd = call_with(connect, SOCK_STREAM, &address, sizeof address);
  std::array<char, 12> answer{};
  return fd >= 0 && write(fd, request.data(), request.size()) > 0 &&
         recv(fd, answer.data(), answer.size(), MSG_WAITALL) > 0 &&
         std::string_view(answer.data(), answer.size()).ends_with(" 200");
}

constexpr std::array kSocketActs{
    Act{"connect-tcp", 1,
        [](char** words) { return on_loopback(connect, SOCK_STREAM, number(words[0])) >= 0; }},
    Act{"send-udp", 1,
        [](char** words) {
          const int fd = on_loopback(connect, SOCK_DGRAM, number(words[0]));
          return fd >= 0 && write(fd, kCanary.data(), kCanary.size()) > 0;
        }},
    Act{"connect-by-proxy", 1, connect_by_proxy},
    Act{"serve-tcp", 0, serve_on_loopback},
    Act{"connect-unix", 2,
        [](char** words) { return chdir(words[0]) == 0 && on_name(connect, words[1]) >= 0; }},
    Act{"serve-unix", 2, serve_on_name},
    Act{"socket-pair", 0,
        [](char**) {
          std::array<int, 2> ends{};
          return socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0;
        }},
};

}  // namespace

std::span<const Act> socket_acts() { return kSocketActs; }

}  // namespace cordon::probe
