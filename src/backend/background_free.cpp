#include "backend/background_free.hpp"

#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/message.hpp"

namespace cordon {
namespace {

int held = -1;

// A socket that is held only by a message in its own queue is garbage. The kernel collects that,
// with the descriptors beside it, as soon as another socket is closed.
void hand_to_kernel() try {
  auto [sender, receiver] = make_channel();
  send_message(sender.get(), "free", std::array{held, receiver.get()});
  close(held);
  receiver.reset();
} catch (const SystemError&) {
  // The exit frees it, only not in the background.
}

}  // namespace

void free_after_exit(Fd mount_namespace) {
  if (held < 0 && mount_namespace && std::atexit(hand_to_kernel) == 0)
    held = mount_namespace.release();
}

}  // namespace cordon
