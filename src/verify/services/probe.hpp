#pragma once

#include <poll.h>

#include <optional>
#include <string>

#include "base/fd.hpp"

namespace cordon::verify {

// One attempt to find a service healthy. It never waits.
class ServiceProbe {
 public:
  // `socket` has started to connect, or is none. With no `request`, connecting is enough.
  ServiceProbe(Fd socket, std::string request)
      : socket_(std::move(socket)), request_(std::move(request)) {}

  pollfd interest() const {
    return {socket_.get(), static_cast<short>(connected_ ? POLLIN : POLLOUT)};
  }
  // Call it when interest() is ready.
  void advance();

  bool is_over() const { return !socket_; }
  bool has_connected() const { return connected_; }
  bool is_healthy() const {
    return connected_ && (request_.empty() || status_.value_or(0) / 100 == 2);
  }
  std::optional<unsigned> status() const { return status_; }

 private:
  Fd socket_;
  std::string request_, answer_;
  bool connected_ = false;
  std::optional<unsigned> status_;
};

}  // namespace cordon::verify
