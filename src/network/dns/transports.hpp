#pragma once

#include <list>

#include "network/proxy/relay_server.hpp"

namespace cordon {

// Carries the queries and replies of a sandbox's name server, over UDP and TCP.
class DnsTransports {
 public:
  // An empty reply says that the packet was no query.
  using Reply = std::function<void(std::string)>;
  // It may reply at once or on a later turn of the loop.
  using Answerer = std::function<void(const std::string& query, Reply)>;

  DnsTransports(RelayServer& server, Answerer answerer)
      : server_(server), answerer_(std::move(answerer)) {}

  // Where the same address `has_tcp`, a reply that is too long sends the client there.
  void serve_udp(Fd socket, bool has_tcp);
  void serve_tcp(Fd listener);

 private:
  struct Client;

  void admit(Fd socket);
  void advance(const std::shared_ptr<Client>& client);

  RelayServer& server_;
  Answerer answerer_;
  std::list<std::shared_ptr<Client>> clients_;
};

}  // namespace cordon
