#include "network/loopback_proxy.hpp"

#include <sys/random.h>

#include <array>

#include "base/error.hpp"
#include "network/proxy/proxy_auth.hpp"

namespace cordon {
namespace {

std::string random_password() {
  std::array<char, 16> bytes{};
  check(getentropy(bytes.data(), bytes.size()), "make a password");
  return hex({bytes.data(), bytes.size()});
}

std::vector<Fd> listen_at_a_free_port() {
  for (int tries_left = 20;; --tries_left) {
    try {
      return listen_on_loopback(0);
    } catch (const SystemError& error) {
      if (error.code() != EADDRINUSE || tries_left == 0) throw;
    }
  }
}

}  // namespace

uint16_t LoopbackProxy::open() {
  listeners_ = listen_at_a_free_port();
  const uint16_t port = SocketAddress::of(listeners_.front().get()).port();
  const std::string credentials = "cordon:" + random_password();
  url_ = concat("http://", credentials, "@127.0.0.1:", port);
  start({listeners_.front().get(), listeners_.back().get()}, [&](int channel) {
    RelayServer server(network(), channel);
    ProxyAuth auth(server, std::move(listeners_), basic_authorization(credentials));
    server.serve();
    auth.close();
    server.finish();
  });
  await_ready();
  return port;
}

void LoopbackProxy::amend(Plan& plan) {
  for (const char* name : {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"}) {
    plan.environment.try_emplace(name, url_);
  }
}

}  // namespace cordon
