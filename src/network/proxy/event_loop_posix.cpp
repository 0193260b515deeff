// poll reports states, not changes, so it is asked only about what has been forgotten.

#include "base/error.hpp"
#include "network/proxy/event_loop.hpp"

namespace cordon {

EventLoop::EventLoop() = default;

void EventLoop::add(int /*descriptor*/) {}

void EventLoop::remove(int /*descriptor*/) {}

void EventLoop::wait(int most_ms) {
  std::vector<pollfd> asked;
  for (size_t descriptor = 0; descriptor < slots_.size(); ++descriptor) {
    const Slot& slot = slots_[descriptor];
    const uint32_t known = (slot.wanted & kOnlyChanges) != 0 ? slot.events : 0;
    const auto unknown = static_cast<short>(slot.wanted & ~known & (kReadable | kWritable));
    if (unknown != 0 || (slot.wanted != 0 && (known & (kBroken | kHungUp)) == 0)) {
      asked.push_back({static_cast<int>(descriptor), unknown});
    }
  }
  check(retry([&] { return poll(asked.data(), asked.size(), most_ms); }), "wait for the network");
  for (const auto& [descriptor, unknown, found] : asked) {
    if (found == 0) continue;
    // macOS may report only the hang-up. A read or a write then tells the rest.
    const auto events =
        static_cast<uint32_t>((found & (kBroken | kHungUp)) != 0 ? found | unknown : found);
    ready_.push_back({static_cast<uint32_t>(descriptor), slots_[descriptor].generation, events});
  }
}

}  // namespace cordon
