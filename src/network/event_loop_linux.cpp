#include <sys/epoll.h>

#include <array>

#include "base/error.hpp"
#include "network/event_loop.hpp"

namespace cordon {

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
  const int count =
      check(retry([&] { return epoll_wait(poller_.get(), found.data(), found.size(), most_ms); }),
            "wait for the network");
  for (int i = 0; i < count; ++i) {
    const uint64_t data = found[i].data.u64;
    ready_.push_back(
        {static_cast<uint32_t>(data), static_cast<uint32_t>(data >> 32), found[i].events});
  }
}

}  // namespace cordon
