// signals_macos.cpp needs only POSIX, so it runs here too.

#include <doctest/doctest.h>

#include "base/program.hpp"
#include "supervise/signals.hpp"

namespace cordon {
namespace {

int taken(const Signals& signals) { return signals.take().value_or(Signals::Received{}).number; }

TEST_CASE("a signal between two runs waits for the next") {
  const Signals outer;
  { const Signals first; }
  raise(SIGTERM);
  const Signals second;
  CHECK(taken(second) == SIGTERM);
  CHECK(taken(outer) == 0);
  raise(SIGUSR1);
  CHECK(taken(outer) == SIGUSR1);
}

TEST_CASE("a forked worker has signals of its own") {
  const Signals parents;
  const pid_t worker = fork();
  if (worker == 0) {
    const Signals own;
    raise(SIGTERM);
    raise(SIGTERM);
    _exit(taken(own));
  }
  CHECK(Process(worker).wait_for_exit_code() == SIGTERM);
  CHECK(taken(parents) == 0);
}

}  // namespace
}  // namespace cordon
