#include "network/relay.hpp"

#include <sys/random.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "network/gateway.hpp"
#include "network/http.hpp"

namespace cordon {
namespace {

constexpr size_t kMostAnnounced = 20;

std::string random_password() {
  std::array<char, 16> bytes{};
  check(getentropy(bytes.data(), bytes.size()), "make a password");
  return hex({bytes.data(), bytes.size()});
}

void sort_without_repeats(Strings& texts) {
  std::sort(texts.begin(), texts.end());
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
}

}  // namespace

Relay::Relay(Policy::Network network, Options options)
    : network_(std::move(network)),
      options_(std::move(options)),
      proxy_url_(concat("http://", kGatewayAddress, ":", kProxyPort)) {}

Relay::~Relay() {
  if (process_ < 0) return;
  kill(process_, SIGKILL);
  retry([&] { return waitpid(process_, nullptr, 0); });
}

void Relay::set_variables(std::map<std::string, std::string>& environment) const {
  if (!has_way_out(network_)) return;
  for (const char* name : {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"}) {
    environment.try_emplace(name, proxy_url_);
  }
  if (proxy_url_.find('@') != std::string::npos) return;  // its loopback is the host's
  for (const char* name : {"no_proxy", "NO_PROXY"}) {
    std::string& direct = environment[name];
    if (direct != "*")
      direct += concat(direct.empty() ? "" : ",", "localhost,127.0.0.1,::1,0.0.0.0,cordon");
  }
}

void Relay::prepare() {
  if (process_ < 0) start({network_});
}

void Relay::attach(const BuiltSandbox& sandbox) {
  // Through a socket, because init's own entries in /proc are closed to an ordinary user.
  const auto inside = NetworkNamespace::of_socket(sandbox.name_server.get());
  serve(inside, has_way_out(network_) ? std::move(sandbox.name_server) : Fd());
}

void Relay::serve(const NetworkNamespace& sandbox, Fd name_server) {
  prepare();
  const std::array descriptors{sandbox.descriptor(), name_server.get()};
  send_message(channel_.get(), "serve", std::span(descriptors).first(name_server ? 2 : 1));
  await_ready();
}

uint16_t Relay::serve_proxy_only() {
  Fd listener = tcp_socket(true);
  listen_at(check(listener.get(), "make a socket"), {ip("127.0.0.1"), 0});
  const uint16_t port = SocketAddress::of(listener.get()).port();
  const std::string credentials = "cordon:" + random_password();
  proxy_url_ = concat("http://", credentials, "@127.0.0.1:", port);
  start({.network = network_,
         .proxy = std::move(listener),
         .authorization = basic_authorization(credentials)});
  await_ready();
  return port;
}

void Relay::start(RelayJob job) {
  auto [ours, theirs] = make_channel();
  process_ = check(fork(), "start the relay");
  if (process_ == 0) serve_relay(std::move(job), theirs.get());
  channel_ = std::move(ours);
}

void Relay::await_ready() {
  const std::string bytes = receive_message(channel_.get(), RelayEvent::kLargest).bytes;
  if (bytes.empty()) throw SystemError("start the relay", ESRCH);
  const RelayEvent first = RelayEvent::decode(bytes);
  if (first.kind == RelayEvent::kRefused) throw Refusal(first.what, first.message);
  if (first.kind != RelayEvent::kReady) throw std::runtime_error(first.message);
  is_serving_ = true;
}

void Relay::on_ready() {
  const std::string bytes = receive_message(channel_.get(), RelayEvent::kLargest).bytes;
  if (!bytes.empty()) return record(RelayEvent::decode(bytes));
  channel_.reset();
  record({RelayEvent::kLost, "", "the relay ended early, so the command lost its network"});
}

void Relay::record(const RelayEvent& event) {
  const auto scrubbed = [&](const std::string& text) {
    return options_.scrub ? options_.scrub(text) : text;
  };
  if (event.kind == RelayEvent::kReached) log_.reached.push_back(scrubbed(event.what));
  if (event.kind == RelayEvent::kDenied) log_.denied.push_back(scrubbed(event.what));
  if (event.kind == RelayEvent::kLost) log_.complete = false;
  if (event.kind == RelayEvent::kFinished) channel_.reset();
  if (!event.message.empty()) announce(scrubbed(event.message));
}

void Relay::announce(const std::string& message) {
  Strings& notices = log_.notices;
  if (notices.size() > kMostAnnounced) return;
  notices.push_back(notices.size() < kMostAnnounced ? message : "further denials are only logged");
  if (options_.announce) say(notices.back());
}

void Relay::finish(Receipt& receipt) {
  if (!std::exchange(is_serving_, false)) return;
  if (channel_) shutdown(channel_.get(), SHUT_WR);
  while (channel_) on_ready();
  sort_without_repeats(log_.reached);
  sort_without_repeats(log_.denied);
  if (receipt.network) log_.unresolved = std::move(receipt.network->unresolved);
  receipt.network = log_;
}

}  // namespace cordon
