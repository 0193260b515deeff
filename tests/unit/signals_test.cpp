#include "supervise/signals.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>

#include "base/message.hpp"

namespace cordon {

TEST_CASE("a socket's SIGTERM counts only while the socket has something to read") {
  const Signals signals;
  auto [ours, theirs] = make_channel();
  REQUIRE(fcntl(ours.get(), F_SETOWN, getpid()) == 0);
  REQUIRE(fcntl(ours.get(), F_SETSIG, SIGTERM) == 0);
  REQUIRE(fcntl(ours.get(), F_SETFL, O_ASYNC) == 0);
  send_message(theirs.get(), "command");
  receive_message(ours.get());
  CHECK_FALSE(signals.take());
  theirs.reset();
  CHECK(signals.take());
}

}  // namespace cordon
