#include "backend/native/background_free.hpp"

#include <sys/vfs.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/message.hpp"
#include "confine/mount_api.hpp"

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

bool holds_little(const Fd& root, const char* folder) {
  constexpr uint64_t kLittle = 4 << 20, kFewFiles = 2000;
  const Fd place = find_exact(root.get(), folder);
  struct statfs space {};
  return place && fstatfs(place.get(), &space) == 0 &&
         (space.f_blocks - space.f_bfree) * space.f_bsize < kLittle &&
         space.f_files - space.f_ffree < kFewFiles;
}

}  // namespace

void free_after_exit(const Fd& root, Fd mount_namespace) {
  // /dev/shm may be a file system of its own.
  if (!root || !holds_little(root, "run") || !holds_little(root, "dev/shm")) return;
  if (held < 0 && mount_namespace && std::atexit(hand_to_kernel) == 0)
    held = mount_namespace.release();
}

}  // namespace cordon
