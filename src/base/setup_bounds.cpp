#include "base/setup_bounds.hpp"

#include <utility>

#include "base/scratch.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

SetupBounds* innermost = nullptr;

}  // namespace

SetupStopped::SetupStopped(Cause why)
    : std::runtime_error(
          why == kTime
              ? "the time ran out before the command started; raise --timeout, or look for a "
                "file system that does not answer, on PATH or in the workspace"
              : "it was stopped before it filled the host's disk; free some of /var/tmp"),
      cause(why) {}

SetupBounds::SetupBounds(std::optional<uint64_t> deadline)
    : deadline_ms(deadline), outer_(std::exchange(innermost, this)) {}

SetupBounds::~SetupBounds() { innermost = outer_; }

void check_setup_time() {
  if (innermost && innermost->deadline_ms && monotonic_ms() >= *innermost->deadline_ms) {
    throw SetupStopped(SetupStopped::kTime);
  }
}

void check_setup_bounds() {
  if (!innermost) return;
  check_setup_time();
  SetupBounds& bounds = *innermost;
  const std::lock_guard lock(bounds.guard_);
  if (!bounds.reserve_) bounds.reserve_.emplace(scratch_root());
  if (bounds.reserve_->level().room < 0) throw SetupStopped(SetupStopped::kDisk);
}

}  // namespace cordon
