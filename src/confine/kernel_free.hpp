#pragma once

#include <fcntl.h>

#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/message.hpp"

namespace cordon {

// Whoever closes the last descriptor of a mount namespace or a deleted file waits while it is
// freed. This leaves that to a thread of the kernel's. A socket that is held only by a message in
// its own queue is garbage, and the kernel collects that, with all else in the queue, as soon as
// another socket is closed.
inline void close_in_background(std::vector<Fd> descriptors) try {
  auto [sender, receiver] = make_channel();
  check(fcntl(sender.get(), F_SETFL, O_NONBLOCK), "set up a channel");
  send_message(sender.get(), "free", std::array{receiver.get()});
  for (Fd& descriptor : descriptors) {
    send_message(sender.get(), "free", std::array{descriptor.get()});
    descriptor.reset();
  }
  receiver.reset();
} catch (const SystemError&) {
  // The rest are closed here, only not in the background.
}

}  // namespace cordon
