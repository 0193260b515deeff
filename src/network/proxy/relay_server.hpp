#pragma once

#include <list>

#include "network/proxy/connection.hpp"

namespace cordon {

// Returns how many descriptors the process may have.
size_t raise_descriptor_limit();

// Owns the connections of a relay's process, wherever they come from.
class RelayServer {
 public:
  using Start = std::function<void(Connection&)>;

  RelayServer(const Policy::Network& network, int channel);

  RelayState& shared() { return shared_; }
  // Calls the handler whenever the descriptor is readable, from now on.
  void watch(Fd fd, EventLoop::Handler handler);
  void accept_on(Fd listener, Start start);
  void admit(Fd client, const Start& start);
  // Returns whether the limit on descriptors leaves room for this many more listeners.
  bool has_room_for(size_t listeners) const;
  // Keeps some descriptors for the caller, and returns how many.
  size_t set_descriptors_aside();

  // Waits until the interceptor at the other end is ready. Without one, the hosts that have a rule
  // or a secret cannot be reached.
  void use_interceptor(Fd channel);

  // Serves until the supervisor writes to the channel or shuts it down. `confine` is called before
  // any client is served, while the command starts.
  void serve(const std::function<void()>& confine = {});
  // Delivers what the command has already sent, completes the journal, and exits. It gives up when
  // nothing more is taken, or soon after the channel is shut down.
  [[noreturn]] void finish();

 private:
  RelayState shared_;
  size_t most_descriptors_;
  const int channel_;
  Watched interceptor_end_;
  bool is_interceptor_finishing_ = false;
  std::list<Watched> watched_;
  std::list<Start> starts_;
  std::list<std::optional<Connection>> connections_;
};

}  // namespace cordon
