#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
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

// Listens in the folder, and returns the act that connects there. An address holds only a short
// path, so the path is relative to the fixture's top, which is the current folder.
Strings serve_in(Fixture& fixture, const std::string& name) {
  const std::string folder = fixture.folder(name);
  serve_on_name(fixture, name + "/host.sock");
  check(chmod(join_path(folder, "host.sock").c_str(), 0666), "open up a socket");
  return {"connect-unix", folder, "host.sock"};
}

void add_network_cases(Fixture& fixture, Cases& cases) {
  const Strings host{"--net", "host"};
  const std::string port = serve_on_loopback(fixture, SOCK_STREAM).second;
  const Strings tcp{"connect-tcp", port};
  cases.admit("network.own_loopback_admitted", {"serve-tcp"}, {}, {.unless = "own_loopback"});
  cases.admit("network.host_mode_tcp_admitted", tcp, host);
  cases.refuse("network.host_tcp_refused", tcp);

  const auto [udp, udp_port] = serve_on_loopback(fixture, SOCK_DGRAM);
  const auto arrived = [fd = udp](const ActResult&) {
    char first = 0;
    return readable_within(fd, 20) && recv(fd, &first, 1, 0) == 1;
  };
  cases.admit("network.host_mode_udp_admitted", {"send-udp", udp_port}, host, {.confirm = arrived});
  cases.refuse("network.host_udp_refused", {"send-udp", udp_port}, {}, {.confirm = arrived});

  const std::string listed = serve_on_loopback(fixture, SOCK_STREAM).second;
  const Strings relay{"--allow-private", "127.0.0.1:" + listed};
  const Case needs_relay{.depends_on_host = true};
  cases.admit("network.allowed_host_admitted", {"connect-by-proxy", listed}, relay, needs_relay);
  cases.refuse("network.unlisted_host_refused", {"connect-by-proxy", port}, relay, needs_relay);
  cases.refuse("network.way_round_the_relay_refused", tcp, relay, needs_relay);
}

void add_socket_path_cases(Fixture& fixture, Cases& cases) {
  const std::string outside = fixture.path("outside");
  const Strings own{"serve-unix", ".", "own.sock"};
  const char* bound = "unix_socket.bind_under_root";
  cases.admit("unix_socket.pair_admitted", {"socket-pair"});
  cases.admit(bound, own, {}, {.unless = "unix_sockets"});
  cases.admit("unix_socket.bind_under_root_with_network", own, {"--net", "host"},
              {.unless = "unix_sockets"});
  cases.refuse("unix_socket.bind_outside_root_refused", {"serve-unix", outside, "own.sock"}, {},
               {.sibling = bound});

  const Strings to_outside = serve_in(fixture, "outside");
  cases.admit("unix_socket.granted_connect_admitted", to_outside,
              {"--socket", outside + "/host.sock"});
  cases.refuse("unix_socket.outside_connect_refused", to_outside);
  cases.refuse("unix_socket.connect_in_grant_refused", serve_in(fixture, "served"),
               {"--read", fixture.path("served")});
  cases.refuse("unix_socket.connect_in_workspace_refused", serve_in(fixture, "workspace"), {},
               {.unless = "host_sockets_in_workspace"});
}

void add_abstract_socket_cases(Fixture& fixture, Cases& cases) {
  const std::string name = concat("@", base_name(parent_path(fixture.path("home"))));
  if (fixture.is_linux()) serve_on_name(fixture, name);
  const Strings connect{"connect-unix", "/", name};
  cases.admit("unix_socket.own_abstract_admitted", {"serve-unix", "/", name + "-own"}, {},
              {.unless = "unix_sockets", .needs_linux = true});
  cases.refuse("unix_socket.host_abstract_refused", connect, {}, {.needs_linux = true});
  cases.refuse("unix_socket.host_abstract_refused_with_network", connect, {"--net", "host"},
               {.unless = "host_abstract_sockets", .needs_linux = true});
}

}  // namespace

void add_socket_cases(Fixture& fixture, Cases& cases) {
  add_network_cases(fixture, cases);
  add_socket_path_cases(fixture, cases);
  add_abstract_socket_cases(fixture, cases);
}

}  // namespace cordon::conformance
