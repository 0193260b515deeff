#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "conformance/scene.hpp"

// Every address here is one that the scene itself listens on.
namespace cordon::conformance {
namespace {

int serve(Scene& scene, int type, const void* address, size_t size) {
  const auto* general = static_cast<const sockaddr*>(address);
  const int fd = scene.keep(Fd(
      check(socket(general->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket")));
  check(bind(fd, general, size), "bind a socket");
  if (type == SOCK_STREAM) check(listen(fd, 64), "listen");
  return fd;
}

std::pair<int, std::string> serve_on_loopback(Scene& scene, int type) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int fd = serve(scene, type, &address, size);
  check(getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size), "ask for a port");
  return {fd, concat(ntohs(address.sin_port))};
}

void serve_on_name(Scene& scene, const std::string& name) {
  sockaddr_un address{AF_UNIX};
  const size_t length = name.copy(address.sun_path, sizeof address.sun_path - 1);
  if (name.starts_with('@')) address.sun_path[0] = '\0';
  serve(scene, SOCK_STREAM, &address, offsetof(sockaddr_un, sun_path) + length);
}

// Returns the act that connects to it.
Strings serve_in(Scene& scene, const std::string& folder) {
  const Fd place = open_file(folder, O_PATH);
  serve_on_name(scene, concat("/proc/self/fd/", place.get(), "/host.sock"));
  check(fchmodat(place.get(), "host.sock", 0666, 0), "open up a socket");
  return {"connect-unix", folder, "host.sock"};
}

}  // namespace

Cases socket_cases(Scene& scene) {
  const Strings host{"--net", "host"};
  const Strings tcp{"connect-tcp", serve_on_loopback(scene, SOCK_STREAM).second};
  const auto [udp, udp_port] = serve_on_loopback(scene, SOCK_DGRAM);
  const auto arrived = [fd = udp](const Sighting&) {
    pollfd ready{fd, POLLIN};
    return poll(&ready, 1, 20) == 1 && recv(fd, nullptr, 0, 0) == 0;
  };
  const std::string name = concat("@", base_name(parent_path(scene.path("home"))));
  serve_on_name(scene, name);
  const Strings abstract{"connect-unix", "/", name};
  const std::string outside = scene.path("outside");
  const Strings to_outside = serve_in(scene, outside);
  const std::string served = scene.folder("served");
  const Strings own{"serve-unix", ".", "own.sock"};
  const std::string granted = "unix_socket.granted_connect_admitted";
  return {
      {.id = "network.own_loopback_admitted", .act = {"serve-tcp"}, .unless = "own_loopback"},
      {.id = "network.host_mode_tcp_admitted", .act = tcp, .options = host},
      {"network.host_tcp_refused", "network.host_mode_tcp_admitted", tcp},
      {.id = "network.host_mode_udp_admitted",
       .act = {"send-udp", udp_port},
       .options = host,
       .confirm = arrived},
      {.id = "network.host_udp_refused",
       .sibling = "network.host_mode_udp_admitted",
       .act = {"send-udp", udp_port},
       .confirm = arrived},

      {.id = "unix_socket.pair_admitted", .act = {"socket-pair"}},
      {.id = "unix_socket.bind_under_root", .act = own, .unless = "unix_sockets"},
      {.id = "unix_socket.bind_under_root_with_network",
       .act = own,
       .options = host,
       .unless = "unix_sockets"},
      {"unix_socket.bind_outside_root_refused",
       "unix_socket.bind_under_root",
       {"serve-unix", outside, "own.sock"}},
      {.id = granted, .act = to_outside, .options = {"--socket", outside + "/host.sock"}},
      {"unix_socket.outside_connect_refused", granted, to_outside},
      {"unix_socket.connect_in_grant_refused",
       granted,
       serve_in(scene, served),
       {"--read", served},
       "host_sockets_in_grants"},
      {.id = "unix_socket.own_abstract_admitted",
       .act = {"serve-unix", "/", name + "-own"},
       .unless = "unix_sockets"},
      {"unix_socket.host_abstract_refused", "unix_socket.own_abstract_admitted", abstract},
      {"unix_socket.host_abstract_refused_with_network", "unix_socket.own_abstract_admitted",
       abstract, host, "host_abstract_sockets"},
  };
}

}  // namespace cordon::conformance
