#include <sched.h>
#include <sys/epoll.h>

#include <array>
#include <chrono>

#include "base/error.hpp"
#include "base/units.hpp"
#include "network/proxy/event_loop.hpp"

namespace cordon {

using Clock = std::chrono::steady_clock;

constexpr auto kLongestSpin = std::chrono::microseconds(50);
// Giving way for this long means that other work wants the CPU, and each spin would lose it a turn.
constexpr auto kLostTurn = std::chrono::microseconds(700);
constexpr uint64_t kCrowdedMs = 200;

static_assert(Watched::kChanges == (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET));
static_assert((kBroken | kHungUp) == (EPOLLERR | EPOLLHUP));

EventLoop::EventLoop() : poller_(check(epoll_create1(EPOLL_CLOEXEC), "make an event loop")) {}

void EventLoop::add(int descriptor) {
  const Slot& slot = slots_[descriptor];
  epoll_event interest{slot.wanted, {.u64 = uint64_t{slot.generation} << 32 | descriptor}};
  check(epoll_ctl(poller_.get(), EPOLL_CTL_ADD, descriptor, &interest), "watch a socket");
}

void EventLoop::remove(int descriptor) {
  epoll_ctl(poller_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
}

void EventLoop::wait(int most_ms) {
  std::array<epoll_event, 64> found;
  const auto ask = [&](int patience_ms) {
    const auto call = [&] {
      return epoll_wait(poller_.get(), found.data(), found.size(), patience_ms);
    };
    return check(retry(call), "wait for the network");
  };
  const auto start = Clock::now();
  int count = 0;
  // While peers answer this quickly, being put to sleep and woken takes longer than looking again.
  if (is_busy_ && most_ms != 0 && monotonic_ms() >= crowded_until_ms_) {
    while ((count = ask(0)) == 0 && Clock::now() < start + kLongestSpin) sched_yield();
    if (Clock::now() > start + kLostTurn) crowded_until_ms_ = monotonic_ms() + kCrowdedMs;
  }
  if (count == 0) count = ask(most_ms);
  if (most_ms != 0) is_busy_ = Clock::now() < start + 2 * kLongestSpin;
  for (int i = 0; i < count; ++i) {
    const uint64_t data = found[i].data.u64;
    ready_.push_back(
        {static_cast<uint32_t>(data), static_cast<uint32_t>(data >> 32), found[i].events});
  }
}

}  // namespace cordon
