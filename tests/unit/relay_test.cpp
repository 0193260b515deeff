// The relay's entry points for backends other than the native one.

#include "network/relay.hpp"

#include <doctest/doctest.h>
#include <poll.h>
#include <sched.h>

#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "network/http.hpp"
#include "network/links.hpp"
#include "network/sockets.hpp"

namespace cordon {
namespace {

Fd connect_to(uint16_t port) {
  Fd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return start_connecting(client.get(), {ip("127.0.0.1"), port}) ? std::move(client) : Fd();
}

// A server on this process's loopback, and a relay that allows it.
struct Scene {
  Scene() {
    listen_at(listener.get(), {ip("127.0.0.1"), 0});
    port = SocketAddress::of(listener.get()).port();
    host = concat("127.0.0.1:", port);
    relay.emplace(Policy::Network{.allow_private = {host}}, Relay::Options());
  }

  void greet() const {
    pollfd waiting{listener.get(), POLLIN};
    REQUIRE(poll(&waiting, 1, 30'000) == 1);
    write_all(Fd(accept(listener.get(), nullptr, nullptr)).get(), "hello");
  }

  NetworkLog log() {
    Receipt receipt;
    relay->finish(receipt);
    return receipt.network.value();
  }

  Fd listener = tcp_socket(true);
  uint16_t port;
  std::string host;
  std::optional<Relay> relay;
};

}  // namespace

TEST_CASE_FIXTURE(Scene, "a proxy on the host's loopback serves only those with its variables") {
  const uint16_t proxy_port = relay->serve_proxy_only();
  std::map<std::string, std::string> environment;
  relay->set_variables(environment);
  const UpstreamProxy proxy = upstream_proxy_of(environment.at("https_proxy"));
  CHECK(proxy.endpoint.port == proxy_port);
  const auto ask = [&](const std::string& target, const std::string& credentials) {
    Fd client = connect_to(proxy_port);
    write_all(client.get(), concat("CONNECT ", target, " HTTP/1.1\r\nProxy-Authorization: ",
                                   basic_authorization(credentials), "\r\n\r\n"));
    return client;
  };
  CHECK(parse_status(read_all(ask(host, "cordon:guess").get())) == 407);
  CHECK(parse_status(read_all(ask(concat("localhost:", port), proxy.credentials).get())) == 403);
  Fd client = ask(host, proxy.credentials);
  greet();
  CHECK(read_all(client.get()).ends_with("\r\n\r\nhello"));
  client.reset();
  CHECK(log().reached == Strings{host});
}

TEST_CASE_FIXTURE(Scene, "the relay serves the namespace of any process of the caller's") {
  Pipe ready = make_pipe();
  const pid_t holder = check(fork(), "fork");
  if (holder == 0) {
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0) _exit(1);
    ready.write.reset();
    pause();
  }
  ready.write.reset();
  read_all(ready.read.get());
  const auto inside = NetworkNamespace::of_process(holder);
  kill(holder, SIGKILL);
  REQUIRE(wait_for(holder) == 128 + SIGKILL);
  Links(inside).raise(Links::kLoopback);

  Fd client;
  inside.visit([&] { client = connect_to(port); });
  CHECK_FALSE(client);
  relay->serve(inside);
  inside.visit([&] { client = connect_to(port); });
  greet();
  CHECK(read_all(client.get()) == "hello");
  client.reset();
  CHECK(log().reached == Strings{host});
}

}  // namespace cordon
