#include "network/proxy/dialer.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

namespace cordon {

constexpr uint64_t kHeadStartMs = 250;

void Dialer::dial(std::vector<IpAddress> addresses, uint16_t port, Source source, Callback done) {
  untried_ = std::move(addresses);
  port_ = port;
  source_ = std::move(source);
  done_ = std::move(done);
  error_ = 0;
  try_next();
}

void Dialer::try_next() {
  while (!untried_.empty()) {
    const IpAddress address = untried_.front();
    untried_.erase(untried_.begin());
    std::stable_partition(untried_.begin(), untried_.end(),
                          [&](const IpAddress& other) { return other.is_v4() != address.is_v4(); });
    Fd socket = source_(address.is_v4());
    if (socket && start_connecting(socket.get(), {address, port_})) {
      Watched& attempt = attempts_.emplace_back(loop_, std::move(socket), Watched::kChanges,
                                                [this] { check_attempts(); });
      if (is_connected(attempt.fd())) {  // only a server on this host can have answered already
        tune_for_this_host(attempt.fd());
        attempt.assume(EV_WRITE);
        return finish(std::move(attempt));
      }
      keep_alive(attempt.fd());  // the client's own probes end at the relay
      if (!untried_.empty()) timer_.set(kHeadStartMs, [this] { try_next(); });
      return;
    }
    if (error_ == 0) error_ = errno;
  }
  if (attempts_.empty()) finish({});
}

void Dialer::check_attempts() {
  const auto attempt = std::find_if(attempts_.begin(), attempts_.end(),
                                    [](const Watched& socket) { return socket.saw(EV_WRITE); });
  if (attempt == attempts_.end()) return;
  const int error = is_connected(attempt->fd()) ? 0 : connection_error(attempt->fd());
  // A server may answer and hang up before this is looked at.
  if (error == 0 || error == ECONNRESET || error == EPIPE) return finish(std::move(*attempt));
  error_ = error;
  attempts_.erase(attempt);
  try_next();
}

void Dialer::finish(Watched socket) {
  timer_.cancel();
  attempts_.clear();
  std::exchange(done_, nullptr)(std::move(socket), error_);
}

}  // namespace cordon
