#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "network/event_loop.hpp"
#include "policy/address.hpp"

struct ares_channeldata;

namespace cordon {

// Looks names up as the host would, in /etc/hosts and by /etc/resolv.conf, without waiting.
class HostResolver {
 public:
  struct Answer {
    std::vector<IpAddress> addresses;
    std::string error;  // why there are none
  };
  using Callback = std::function<void(const Answer&)>;
  // The callback is dropped with it.
  using Request = std::shared_ptr<Callback>;

  explicit HostResolver(EventLoop& loop) : loop_(loop), timer_(loop) {}
  HostResolver(const HostResolver&) = delete;
  HostResolver& operator=(const HostResolver&) = delete;
  ~HostResolver();

  // Sets `request`, and may call back before it returns. An address is its own answer.
  void resolve(const std::string& host, Request& request, Callback callback);

 private:
  struct Entry {
    HostResolver* resolver;
    Answer answer;
    uint64_t expires = 0;
    std::vector<std::weak_ptr<Callback>> waiting;
  };

  void start();
  void ask(const std::string& name, Entry& entry);
  void watch(int socket, bool readable, bool writable);
  void process(int socket);
  void deliver();

  EventLoop& loop_;
  Timer timer_;
  ares_channeldata* channel_ = nullptr;
  std::map<int, Watched> sockets_;
  std::map<std::string, Entry> entries_;
  std::vector<Entry*> answered_;
};

}  // namespace cordon
