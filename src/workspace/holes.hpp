#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>

namespace cordon {

// A sparse file costs nothing to make, and as much to hash as a full one. Threads may share this.
class HoleBudget {
 public:
  // Whether the file may be read whole: sparse ones may, up to 1 GiB in all.
  bool admits(const struct stat& status) {
    constexpr uint64_t kMostBytes = uint64_t{1} << 30;
    constexpr uint64_t kBlockBytes = 512;
    constexpr uint64_t kRatio = 16;  // above what a file system's compression usually gains
    const uint64_t size = status.st_size;
    if (!S_ISREG(status.st_mode) ||
        size / kRatio / kBlockBytes <= static_cast<uint64_t>(status.st_blocks))
      return true;
    for (uint64_t spent = spent_; size <= kMostBytes - spent;) {
      if (spent_.compare_exchange_weak(spent, spent + size)) return true;
    }
    return false;
  }

 private:
  std::atomic<uint64_t> spent_ = 0;
};

}  // namespace cordon
