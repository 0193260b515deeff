#include <doctest/doctest.h>
#include <poll.h>

#include "base/file.hpp"
#include "network/loopback_proxy.hpp"
#include "network/proxy/http.hpp"
#include "network/proxy/sockets.hpp"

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
    relay.emplace(Policy::Network{.allow_private = {host}}, RelayOptions());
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
  std::optional<LoopbackProxy> relay;
};

}  // namespace

TEST_CASE_FIXTURE(Scene, "a proxy on the host's loopback serves only those with its variables") {
  const uint16_t proxy_port = relay->open();
  Plan plan;
  relay->amend(plan);
  const UpstreamProxy proxy = upstream_proxy_of(plan.environment.at("https_proxy"));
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

}  // namespace cordon
