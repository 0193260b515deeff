#pragma once

#include <functional>
#include <vector>

#include "network/proxy/event_loop.hpp"
#include "network/proxy/sockets.hpp"

namespace cordon {

// Connects to the first of a host's addresses that answers. It tries the next one as soon as one
// fails or is slow, so that a broken IPv6 route costs little.
class Dialer {
 public:
  // It gets the connected socket, or no socket and an errno.
  using Callback = std::function<void(Watched socket, int error)>;

  // Makes a socket as tcp_socket() does, perhaps in another network.
  using Source = std::function<Fd(bool v4)>;

  explicit Dialer(EventLoop& loop) : loop_(loop), timer_(loop) {}

  // It may call back before it returns.
  void dial(std::vector<IpAddress> addresses, uint16_t port, Source source, Callback done);

 private:
  void try_next();
  void check_attempts();
  void finish(Watched socket);

  EventLoop& loop_;
  Timer timer_;
  std::vector<IpAddress> untried_;
  uint16_t port_ = 0;
  Source source_;
  Callback done_;
  std::vector<Watched> attempts_;
  int error_ = 0;
};

}  // namespace cordon
