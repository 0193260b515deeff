#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "network/proxy/event_loop.hpp"
#include "policy/address.hpp"

struct sockaddr;

namespace cordon {

// Looks names up as the host would, without waiting.
class HostResolver {
 public:
  struct Answer {
    std::vector<IpAddress> addresses;
    std::string error;  // why there are none

    void add(const sockaddr* address, size_t size);
  };
  using Callback = std::function<void(const Answer&)>;
  // Destroying a request cancels its callback.
  using Request = std::shared_ptr<Callback>;

  explicit HostResolver(EventLoop& loop) : loop_(loop) {}
  HostResolver(const HostResolver&) = delete;
  HostResolver& operator=(const HostResolver&) = delete;

  // Sets `request`, and may call back before it returns. An address is its own answer.
  void resolve(const std::string& host, Request& request, Callback callback);

  // Gets the name server's whole reply, which is empty if there was none. It must not throw.
  using OnReply = std::function<void(std::string_view)>;
  // Asks for the records of one type. Only Linux has this, since only its sandbox has a name
  // server.
  void query(const std::string& name, uint16_t type, OnReply on_reply);

 private:
  class SystemService;  // in host_resolver_linux.cpp or host_resolver_posix.cpp
  struct Kept {
    Answer answer;
    uint64_t expires;
  };

  // Starts a look-up, which calls deliver() once, on a later turn of the loop.
  void ask(const std::string& name);
  SystemService& service();
  void deliver(const std::string& name, const Answer& answer);

  EventLoop& loop_;
  std::map<std::string, Kept> answers_;
  std::map<std::string, std::vector<std::weak_ptr<Callback>>> waiting_;
  std::shared_ptr<SystemService> service_;  // made at the first look-up, since it reads files
};

}  // namespace cordon
