#include "network/proxy/proxy_auth.hpp"

#include "network/proxy/system.hpp"

namespace cordon {
namespace {

// It takes as long wherever they differ, so that a password cannot be guessed a byte at a time.
bool is_same_secret(std::string_view given, std::string_view wanted) {
  if (given.size() != wanted.size()) return false;
  volatile unsigned difference = 0;
  for (size_t at = 0; at < wanted.size(); ++at) difference = difference | (given[at] ^ wanted[at]);
  return difference == 0;
}

}  // namespace

ProxyAuth::ProxyAuth(RelayServer& server, std::vector<Fd> listeners, std::string authorization)
    : server_(server), authorization_(std::move(authorization)) {
  for (Fd& listener : listeners) {
    const int number = listener.get();
    listeners_.emplace_back(server.board().loop, std::move(listener), EV_READ,
                            [this, number] { accept_one(number); });
  }
}

void ProxyAuth::close() {
  for (Watched& watched : listeners_) {
    const Fd listener = watched.take();
    for (int count = 0; count < SOMAXCONN && accept_one(listener.get());) ++count;
  }
  for (auto next = strangers_.begin(); next != strangers_.end();) listen_to(next++);
  strangers_.clear();
}

bool ProxyAuth::accept_one(int listener) {
  Fd client = accept_client(listener);
  if (!client) return false;
  // The command's own clients speak at once, so it is the longest silent who has to go.
  if (strangers_.size() >= most_strangers_) listen_to(strangers_.begin());
  if (strangers_.size() >= most_strangers_) strangers_.pop_front();
  const auto stranger = strangers_.emplace(strangers_.end());
  stranger->socket = Watched(server_.board().loop, std::move(client), EV_READ,
                             [this, stranger] { listen_to(stranger); });
  return true;
}

void ProxyAuth::listen_to(std::list<Stranger>::iterator stranger) {
  auto& [socket, said] = *stranger;
  auto& buffer = server_.board().buffers.scratch;
  const ssize_t got = recv(socket.fd(), buffer.data(), buffer.size(), 0);
  if (got < 0 && errno == EAGAIN) return;
  const size_t searched = said.size();
  if (got > 0) said.append(buffer.data(), got);
  const size_t length = head_length(said, searched);
  if (length == 0 && got > 0 && said.size() <= kLongestHead) return;

  const std::string_view bytes = said;
  const auto head = parse_request_head(bytes.substr(0, length));
  if (head && is_same_secret(head->find("proxy-authorization"), authorization_)) {
    server_.admit(socket.take(), [&](Connection& connection) { connection.act_as_proxy(bytes); });
  } else {
    const std::string answer =
        head ? http_error("407 Proxy Authentication Required", "this proxy serves one run only")
             : http_error("400 Bad Request", "a malformed HTTP request");
    send(socket.fd(), answer.data(), answer.size(), 0);
  }
  strangers_.erase(stranger);
}

}  // namespace cordon
