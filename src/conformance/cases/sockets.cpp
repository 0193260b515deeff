#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "conformance/fixture.hpp"

// Every address here is one that the fixture itself listens on.
namespace cordon::conformance {
namespace {

int serve(Fixture& fixture, int type, const void* address, size_t size) {
  const auto* general = static_cast<const sockaddr*>(address);
  const int fd = fixture.keep(Fd(check(socket(general->sa_family, type, 0), "make a socket")));
  check(fcntl(fd, F_SETFD, FD_CLOEXEC), "set up a socket");
  check(bind(fd, general, size), "bind a socket");
  if (type == SOCK_STREAM) check(listen(fd, 64), "listen");
  return fd;
}

std::pair<int, std::string> serve_on_loopback(Fixture& fixture, int type) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int fd = serve(fixture, type, &address, size);
  check(getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size), "ask for a port");
  return {fd, concat(ntohs(address.sin_port))};
}

void serve_on_name(Fixture& fixture, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = name.copy(address.sun_path, sizeof address.sun_path - 1);
  if (name.starts_with('@')) address.sun_path[0] = '\0';
  serve(fixture, SOCK_STREAM, &address, offsetof(sockaddr_un, sun_path) + length);
}

// Returns the act that connects to it. An address holds only a short path, and so gets one from
// the fixture's top, which is the current folder.
Strings serve_in(Fixture& fixture, const std::string& name) {
  const std::string folder = fixture.folder(name);
  serve_on_name(fixture, name + "/host.sock");
  check(chmod(join_path(folder, "host.sock").c_str(), 0666), "open up a socket");
  return {"connect-unix", folder, "host.sock"};
}

Cases network_cases(Fixture& fixture) {
  const Strings host{"--net", "host"};
  const std::string port = serve_on_loopback(fixture, SOCK_STREAM).second;
  const Strings tcp{"connect-tcp", port};
  const auto [udp, udp_port] = serve_on_loopback(fixture, SOCK_DGRAM);
  const auto arrived = [fd = udp](const Sighting&) {
    pollfd ready{fd, POLLIN};
    char first = 0;
    return poll(&ready, 1, 20) == 1 && recv(fd, &first, 1, 0) == 1;
  };
  const std::string listed = serve_on_loopback(fixture, SOCK_STREAM).second;
  const Strings relay{"--allow-private", "127.0.0.1:" + listed};
  const std::string relayed = "network.allowed_host_admitted";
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
      {.id = relayed,
       .act = {"connect-by-proxy", listed},
       .options = relay,
       .depends_on_host = true},
      {.id = "network.unlisted_host_refused",
       .sibling = relayed,
       .act = {"connect-by-proxy", port},
       .options = relay,
       .depends_on_host = true},
      {.id = "network.way_round_the_relay_refused",
       .sibling = relayed,
       .act = tcp,
       .options = relay,
       .depends_on_host = true},
  };
}

Cases path_cases(Fixture& fixture) {
  const std::string outside = fixture.path("outside");
  const Strings to_outside = serve_in(fixture, "outside");
  const Strings own{"serve-unix", ".", "own.sock"};
  const std::string granted = "unix_socket.granted_connect_admitted";
  return {
      {.id = "unix_socket.pair_admitted", .act = {"socket-pair"}},
      {.id = "unix_socket.bind_under_root", .act = own, .unless = "unix_sockets"},
      {.id = "unix_socket.bind_under_root_with_network",
       .act = own,
       .options = {"--net", "host"},
       .unless = "unix_sockets"},
      {"unix_socket.bind_outside_root_refused",
       "unix_socket.bind_under_root",
       {"serve-unix", outside, "own.sock"}},
      {.id = granted, .act = to_outside, .options = {"--socket", outside + "/host.sock"}},
      {"unix_socket.outside_connect_refused", granted, to_outside},
      {"unix_socket.connect_in_grant_refused",
       granted,
       serve_in(fixture, "served"),
       {"--read", fixture.path("served")}},
      {"unix_socket.connect_in_workspace_refused",
       granted,
       serve_in(fixture, "workspace"),
       {},
       "host_sockets_in_workspace"},
  };
}

Cases abstract_cases(Fixture& fixture) {
  const std::string name = concat("@", base_name(parent_path(fixture.path("home"))));
  if (fixture.is_linux()) serve_on_name(fixture, name);
  const Strings connect{"connect-unix", "/", name};
  const std::string own = "unix_socket.own_abstract_admitted";
  return {
      {.id = own, .act = {"serve-unix", "/", name + "-own"}, .unless = "unix_sockets"},
      {"unix_socket.host_abstract_refused", own, connect},
      {"unix_socket.host_abstract_refused_with_network",
       own,
       connect,
       {"--net", "host"},
       "host_abstract_sockets"},
  };
}

}  // namespace

Cases socket_cases(Fixture& fixture) {
  Cases cases = network_cases(fixture);
  for (Case& item : path_cases(fixture)) cases.push_back(std::move(item));
  add_for_linux(cases, abstract_cases(fixture));
  return cases;
}

}  // namespace cordon::conformance
