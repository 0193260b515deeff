#include "backend/native/background_free.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <cstdlib>

#include "confine/kernel_free.hpp"
#include "confine/mount_api.hpp"

namespace cordon {
namespace {

int held = -1;

void hand_to_kernel() {
  std::vector<Fd> one;
  one.emplace_back(held);
  close_in_background(std::move(one));
}

bool holds_little(const Fd& root, const std::string& folder) {
  constexpr uint64_t kLittle = 4 << 20, kFewFiles = 2000;
  const Fd place = find_exact(root.get(), folder);
  struct statfs space {};
  if (!place || fstatfs(place.get(), &space) < 0) return false;
  // In a writable root it is on disk. /dev is then among the private folders.
  if (space.f_type == OVERLAYFS_SUPER_MAGIC && folder == "run") return holds_little(root, "dev");
  return (space.f_blocks - space.f_bfree) * space.f_bsize < kLittle &&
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
