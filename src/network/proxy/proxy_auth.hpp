#pragma once

#include <list>
#include <string>

#include "network/proxy/relay_server.hpp"

namespace cordon {

// Guards a proxy's port that every user of the host can connect to. Until a client has sent the
// password it is a stranger, who leaves no trace in the journal and holds nothing up.
class ProxyAuth {
 public:
  // `authorization` is the Proxy-Authorization of a connection's first request.
  ProxyAuth(RelayServer& server, std::vector<Fd> listeners, std::string authorization);
  ProxyAuth(const ProxyAuth&) = delete;
  ProxyAuth& operator=(const ProxyAuth&) = delete;

  // Lets in those who have already sent the password, and then nobody.
  void close();

 private:
  struct Stranger {
    Watched socket;
    std::string said;
  };

  bool accept_one(int listener);
  void listen_to(std::list<Stranger>::iterator stranger);

  RelayServer& server_;
  const std::string authorization_;
  const size_t most_strangers_ = server_.set_descriptors_aside();
  std::vector<Watched> listeners_;
  std::list<Stranger> strangers_;  // the oldest first
};

}  // namespace cordon
