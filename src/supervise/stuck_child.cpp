#include "supervise/stuck_child.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/units.hpp"

namespace cordon {
namespace {

bool gave_up = false;

}  // namespace

void reap_unless_stuck(pid_t child, int patience_ms) {
  const uint64_t deadline = monotonic_ms() + patience_ms;
  for (useconds_t pause = 100; waitpid(child, nullptr, WNOHANG) == 0;
       pause = std::min(2 * pause, 10'000U)) {
    if (monotonic_ms() >= deadline) {
      gave_up = true;
      return;
    }
    usleep(pause);
  }
}

bool has_stuck_child() { return gave_up; }

}  // namespace cordon
