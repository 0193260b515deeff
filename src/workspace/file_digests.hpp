#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <mutex>

#include "base/digest.hpp"
#include "base/error.hpp"

namespace cordon {

// The first `size` bytes of a file. A signal can interrupt it.
void hash_content(Hasher& hasher, int fd, uint64_t size);

struct TooSparse : Refusal {
  using Refusal::Refusal;
};

// Hashes files that may be hostile, in a time that the disk's size bounds. A hole or a hard link
// costs nothing to make, so holes are rationed and each inode is read once. Threads may share it.
class FileDigests {
 public:
  // Throws TooSparse once the sparse files come to more than 1 GiB. `path` is for the message.
  Digest of(int fd, const struct stat& status, std::string_view path);

 private:
  void limit_sparse_bytes(const struct stat& status, std::string_view path);

  std::mutex guard_;
  uint64_t sparse_bytes_ = 0;
  std::map<std::pair<dev_t, ino_t>, Digest> linked_;
};

// What a file takes on the disk.
inline uint64_t stored_bytes(const struct stat& status) {
  return static_cast<uint64_t>(status.st_blocks) * 512;
}

}  // namespace cordon
