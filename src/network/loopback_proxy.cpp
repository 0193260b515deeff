#include "network/loopback_proxy.hpp"

#include <sys/random.h>

#include <array>

#include "base/error.hpp"
#include "network/proxy/relay_server.hpp"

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

// It takes as long wherever they differ, so that a password cannot be guessed a byte at a time.
bool is_same_secret(std::string_view given, std::string_view wanted) {
  if (given.size() != wanted.size()) return false;
  volatile unsigned difference = 0;
  for (size_t at = 0; at < wanted.size(); ++at) difference = difference | (given[at] ^ wanted[at]);
  return difference == 0;
}

// Guards a proxy's port that every user of the host can connect to. A client that has not sent the
// password yet leaves no trace in the journal, and delays no other client.
class PasswordCheck {
 public:
  // `authorization` is the Proxy-Authorization of a connection's first request.
  PasswordCheck(RelayServer& server, std::vector<Fd> listeners, std::string authorization)
      : server_(server), authorization_(std::move(authorization)) {
    for (Fd& listener : listeners) {
      const int number = listener.get();
      listeners_.emplace_back(server.shared().loop, std::move(listener), EV_READ,
                              [this, number] { accept_one(number); });
    }
  }
  PasswordCheck(const PasswordCheck&) = delete;
  PasswordCheck& operator=(const PasswordCheck&) = delete;

  // Admits the clients that have already sent the password, and stops listening.
  void close() {
    for (Watched& watched : listeners_) {
      const Fd listener = watched.take();
      for (int count = 0; count < SOMAXCONN && accept_one(listener.get());) ++count;
    }
    for (auto next = pending_.begin(); next != pending_.end();) read_from(next++);
    pending_.clear();
  }

 private:
  struct PendingClient {
    Watched socket;
    std::string received;
  };

  bool accept_one(int listener) {
    Fd client = accept_client(listener);
    if (!client) return false;
    // The command's own clients send at once, so the client that has waited longest is dropped.
    if (pending_.size() >= most_pending_) read_from(pending_.begin());
    if (pending_.size() >= most_pending_) pending_.pop_front();
    const auto place = pending_.emplace(pending_.end());
    place->socket = Watched(server_.shared().loop, std::move(client), EV_READ,
                            [this, place] { read_from(place); });
    return true;
  }

  void read_from(std::list<PendingClient>::iterator place) {
    auto& [socket, received] = *place;
    auto& buffer = server_.shared().buffers.scratch;
    const ssize_t got = recv(socket.fd(), buffer.data(), buffer.size(), 0);
    if (got < 0 && errno == EAGAIN) return;
    const size_t searched = received.size();
    if (got > 0) received.append(buffer.data(), got);
    const size_t length = head_length(received, searched);
    if (length == 0 && got > 0 && received.size() <= kLongestHead) return;

    const std::string_view bytes = received;
    const auto head = parse_request_head(bytes.substr(0, length));
    if (head && is_same_secret(head->find("proxy-authorization"), authorization_)) {
      server_.admit(socket.take(), [&](Connection& connection) { connection.act_as_proxy(bytes); });
    } else {
      const std::string answer =
          head ? http_error("407 Proxy Authentication Required", "this proxy serves one run only")
               : http_error("400 Bad Request", "a malformed HTTP request");
      send(socket.fd(), answer.data(), answer.size(), 0);
    }
    pending_.erase(place);
  }

  RelayServer& server_;
  const std::string authorization_;
  const size_t most_pending_ = server_.set_descriptors_aside();
  std::vector<Watched> listeners_;
  std::list<PendingClient> pending_;  // the oldest first
};

}  // namespace

uint16_t LoopbackProxy::open() {
  listeners_ = listen_at_a_free_port();
  const uint16_t port = SocketAddress::of(listeners_.front().get()).port();
  const std::string credentials = "cordon:" + random_password();
  url_ = concat("http://", credentials, "@127.0.0.1:", port);
  start({listeners_.front().get(), listeners_.back().get()}, [&](int channel) {
    RelayServer server(network(), channel);
    PasswordCheck passwords(server, std::move(listeners_), basic_authorization(credentials));
    server.serve();
    passwords.close();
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
