#include "network/event_loop.hpp"

#include <array>

#include "base/error.hpp"
#include "base/units.hpp"

namespace cordon {

EventLoop::EventLoop() : epoll_(check(epoll_create1(EPOLL_CLOEXEC), "make an event loop")) {}

bool EventLoop::turn(int most_ms) {
  if (!timers_.empty()) {
    const uint64_t now = monotonic_ms();
    const int until_due = static_cast<int>(std::max(timers_.begin()->first.first, now) - now);
    if (most_ms < 0 || until_due < most_ms) most_ms = until_due;
  }
  std::array<epoll_event, 64> ready;
  const int count =
      check(retry([&] { return epoll_wait(epoll_.get(), ready.data(), ready.size(), most_ms); }),
            "wait for the network");
  for (int i = 0; i < count; ++i) {
    Slot& slot = slots_[static_cast<uint32_t>(ready[i].data.u64)];
    if (slot.generation != ready[i].data.u64 >> 32) continue;
    slot.events |= ready[i].events;
    // A copy, because the handler may close its own descriptor.
    const Handler handler = slot.handler;
    handler();
  }
  bool worked = count > 0;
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
  epoll_event interest{events, {.u64 = uint64_t{slot().generation} << 32 | number}};
  check(epoll_ctl(loop.epoll_.get(), EPOLL_CTL_ADD, fd_.get(), &interest), "watch a socket");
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

void Watched::release() {
  epoll_ctl(loop_->epoll_.get(), EPOLL_CTL_DEL, fd_.get(), nullptr);
  slot() = {.generation = slot().generation + 1};
  fd_.release();
}

void Timer::set(uint64_t in_ms, EventLoop::Handler handler) {
  cancel();
  due_ = {monotonic_ms() + in_ms, ++loop_.timers_set_};
  loop_.timers_.emplace(due_, std::move(handler));
}

}  // namespace cordon
