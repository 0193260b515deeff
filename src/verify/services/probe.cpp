#include "verify/services/probe.hpp"

#include <array>

#include "network/proxy/http.hpp"
#include "network/proxy/sockets.hpp"

namespace cordon::verify {

void ServiceProbe::advance() {
  if (!connected_) {
    const int error = connection_error(socket_.get());
    connected_ = error == 0 || error == ECONNRESET || error == EPIPE;
    if (error != 0 || request_.empty() ||
        send(socket_.get(), request_.data(), request_.size(), MSG_NOSIGNAL) < 0) {
      socket_.reset();
    }
    return;
  }
  std::array<char, 16 << 10> buffer;
  const ssize_t got = recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (got > 0) answer_.append(buffer.data(), got);
  // A 1xx is not yet the answer.
  for (size_t length = 0;
       status_.value_or(100) / 100 == 1 && (length = head_length(answer_)) > 0;) {
    status_ = parse_status(answer_).value_or(0);
    answer_.erase(0, length);
  }
  if (got <= 0 || status_.value_or(100) / 100 != 1 || answer_.size() > kLongestHead)
    socket_.reset();
}

}  // namespace cordon::verify
