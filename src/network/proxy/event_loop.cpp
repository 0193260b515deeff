#include "network/proxy/event_loop.hpp"

#include "base/units.hpp"

namespace cordon {

bool EventLoop::turn(int most_ms) {
  if (!timers_.empty()) {
    const uint64_t now = monotonic_ms();
    const int until_due = static_cast<int>(std::max(timers_.begin()->first.first, now) - now);
    if (most_ms < 0 || until_due < most_ms) most_ms = until_due;
  }
  ready_.clear();
  wait(most_ms);
  for (const auto& [descriptor, generation, events] : ready_) {
    Slot& slot = slots_[descriptor];
    if (slot.generation != generation) continue;
    slot.events |= events;
    // A copy, because the handler may close its own descriptor.
    const Handler handler = slot.handler;
    handler();
  }
  bool worked = !ready_.empty();
  if (timers_.empty()) return worked;
  const Due limit{monotonic_ms(), timers_set_};
  while (!timers_.empty() && timers_.begin()->first <= limit) {
    timers_.extract(timers_.begin()).mapped()();
    worked = true;
  }
  return worked;
}

Watched::Watched(EventLoop& loop, Fd fd, uint32_t events, EventLoop::Handler handler)
    : loop_(&loop), fd_(std::move(fd)) {
  const auto number = static_cast<size_t>(fd_.get());
  if (number >= loop.slots_.size()) loop.slots_.resize(number + 1);
  slot().handler = std::move(handler);
  slot().wanted = events;
  loop.add(fd_.get());
}

Watched& Watched::operator=(Watched&& other) noexcept {
  close();
  loop_ = other.loop_;
  fd_ = std::move(other.fd_);
  return *this;
}

void Watched::close() {
  if (!fd_) return;
  slot() = {.generation = slot().generation + 1};
  fd_.reset();
}

Fd Watched::take() {
  loop_->remove(fd_.get());
  slot() = {.generation = slot().generation + 1};
  return std::move(fd_);
}

void Timer::set(uint64_t in_ms, EventLoop::Handler handler) {
  cancel();
  due_ = {monotonic_ms() + in_ms, ++loop_.timers_set_};
  loop_.timers_.emplace(due_, std::move(handler));
}

}  // namespace cordon
