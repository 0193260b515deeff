#include "network/dns/transports.hpp"

#include "supervise/name_server.hpp"

namespace cordon {
namespace {

constexpr size_t kMostDnsClients = 256;
constexpr size_t kLongestPlainDatagram = 512;

size_t number_at(std::string_view bytes, size_t at) {
  return static_cast<uint8_t>(bytes[at]) << 8 | static_cast<uint8_t>(bytes[at + 1]);
}

// A reply that the client has no room for keeps only its question, and is marked as truncated.
std::string fitted_to_datagram(std::string_view query, std::string reply) {
  constexpr size_t kTypeOpt = 41;
  const auto question = parse_dns_question(query);
  if (!question) return reply;
  // An EDNS record may follow the question: an empty name, its type, and the client's room.
  const std::string_view rest = query.substr(question->end);
  const bool has_edns = rest.size() >= 5 && rest[0] == 0 && number_at(rest, 1) == kTypeOpt;
  if (reply.size() <= std::max(kLongestPlainDatagram, has_edns ? number_at(rest, 3) : 0))
    return reply;
  reply.resize(question->end);
  reply[2] = static_cast<char>(reply[2] | 2);
  return reply.replace(6, 6, 6, '\0');
}

}  // namespace

// Each message has its length in front. A client is served one query at a time.
struct DnsTransports::Client {
  explicit Client(EventLoop& loop) : next_turn(loop) {}

  Watched socket;
  Timer next_turn;
  std::string received, unsent;
  bool awaits_reply = false;
};

void DnsTransports::serve_udp(Fd socket, bool has_tcp) {
  const int number = socket.get();
  server_.watch(std::move(socket), [this, number, has_tcp] {
    Datagram query(number);
    answerer_(query.bytes(), [query, has_tcp](std::string reply) mutable {
      if (reply.empty()) return;
      query.answer(has_tcp ? fitted_to_datagram(query.bytes(), std::move(reply)) : reply);
    });
  });
}

void DnsTransports::serve_tcp(Fd listener) {
  const int number = listener.get();
  server_.watch(std::move(listener), [this, number] {
    if (Fd socket = accept_client(number)) admit(std::move(socket));
  });
}

void DnsTransports::admit(Fd socket) {
  clients_.remove_if([](const auto& client) { return !client->socket; });
  // Clients keep idle connections open, and connect again if they have to.
  if (!clients_.empty() &&
      (clients_.size() >= kMostDnsClients || !server_.has_room_for(clients_.size() + 1))) {
    clients_.pop_front();
  }
  EventLoop& loop = server_.shared().loop;
  const std::weak_ptr client = clients_.emplace_back(std::make_shared<Client>(loop));
  clients_.back()->socket = Watched(loop, std::move(socket), Watched::kChanges,
                                    [this, client] { advance(client.lock()); });
}

void DnsTransports::advance(const std::shared_ptr<Client>& client) {
  if (!client->socket || client->awaits_reply) return;
  const int socket = client->socket.fd();
  const auto close_unless_waiting = [&](ssize_t result) {
    if (result == 0 || errno != EAGAIN) client->socket.close();
  };
  while (!client->unsent.empty()) {
    const ssize_t sent = send(socket, client->unsent.data(), client->unsent.size(), MSG_NOSIGNAL);
    if (sent < 0) return close_unless_waiting(sent);
    client->unsent.erase(0, sent);
  }
  std::string& received = client->received;
  while (received.size() < 2 || received.size() < 2 + number_at(received, 0)) {
    std::array<char, 4096> bytes{};
    const ssize_t got = recv(socket, bytes.data(), bytes.size(), 0);
    if (got <= 0) return close_unless_waiting(got);
    received.append(bytes.data(), got);
  }
  const std::string query = received.substr(2, number_at(received, 0));
  received.erase(0, 2 + query.size());
  client->awaits_reply = true;
  answerer_(query, [this, weak = std::weak_ptr(client)](const std::string& reply) {
    const auto asker = weak.lock();
    if (!asker) return;
    if (reply.empty()) return asker->socket.close();
    asker->unsent = {static_cast<char>(reply.size() >> 8), static_cast<char>(reply.size())};
    asker->unsent += reply;
    asker->awaits_reply = false;
    asker->next_turn.set(0, [this, weak] { advance(weak.lock()); });
  });
}

}  // namespace cordon
