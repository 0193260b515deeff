#include "workspace/interruption.hpp"

#include "base/setup_bounds.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(uint64_t grace_ms)
    : grace_ms_(grace_ms), outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void stop_if_asked() {
  check_setup_bounds();
  if (!innermost) return;
  Interruptible& work = *innermost;
  const std::lock_guard lock(work.guard_);
  while (work.signal_ == 0) {
    const auto received = work.signals_.take();
    if (!received) return;
    if (!asks_to_end(received->number)) continue;
    work.signal_ = received->number;
    work.deadline_ms_ = monotonic_ms() + work.grace_ms_;
  }
  if (monotonic_ms() >= work.deadline_ms_) throw Interrupted(work.signal_);
}

}  // namespace cordon
