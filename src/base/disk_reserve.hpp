#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace cordon {

// What a file or folder counts for beside its content, so that empty ones count too.
inline constexpr int64_t kBytesPerFile = 1024;

// The part of a disk that Cordon leaves to the host: a quarter of the space and of the inodes that
// are free at construction, and at most 1 GiB and 65,536.
class DiskReserve {
 public:
  explicit DiskReserve(const std::string& folder);

  struct Level {
    int64_t free;  // bytes, with kBytesPerFile for each inode
    int64_t room;  // bytes until the reserve is reached; negative once it has been
  };
  Level level() const;

 private:
  Fd folder_;
  int64_t bytes_ = 0, files_ = 0;
};

}  // namespace cordon
