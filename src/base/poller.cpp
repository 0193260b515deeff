#include "base/poller.hpp"

#include <climits>

#include "base/error.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

int poll_until(pollfd* interests, size_t count, uint64_t deadline_ms) {
  if (deadline_ms == kNever) return poll(interests, count, -1);
  const uint64_t left = deadline_ms - std::min(deadline_ms, monotonic_ms());
  return poll(interests, count, static_cast<int>(std::min<uint64_t>(left, INT_MAX)));
}

}  // namespace

void Poller::watch(pollfd interest, std::function<void(short)> handler) {
  if (interest.fd < 0) return;
  interests_.push_back(interest);
  handlers_.push_back(std::move(handler));
}

void Poller::on_readable(int descriptor, std::function<void()> handler) {
  watch({descriptor, POLLIN}, [handler = std::move(handler)](short) { handler(); });
}

bool Poller::wait() {
  const int count = poll_until(interests_.data(), interests_.size(), deadline_ms_);
  if (count < 0 && errno != EINTR) throw_errno("wait for an event");
  for (size_t i = 0; count > 0 && i < interests_.size(); ++i) {
    if (interests_[i].revents != 0) handlers_[i](interests_[i].revents);
  }
  return count > 0;
}

bool wait_until_ready(pollfd interest, uint64_t deadline_ms) {
  return retry([&] { return poll_until(&interest, 1, deadline_ms); }) > 0;
}

bool readable_within(int descriptor, uint64_t patience_ms) {
  // The clock may tick once just after it was read.
  return wait_until_ready({descriptor, POLLIN}, patience_ms ? monotonic_ms() + patience_ms + 1 : 0);
}

}  // namespace cordon
