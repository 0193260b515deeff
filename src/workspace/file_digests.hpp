#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "workspace/tree.hpp"

namespace cordon {

// Adds the first `size` bytes of a file. A signal can interrupt it.
void hash_content(Hasher& hasher, int fd, uint64_t size);

// Returns a hasher that gives git's name for a blob, once its `size` bytes have been added.
inline Hasher blob_hasher(bool sha256, uint64_t size) {
  Hasher hasher(sha256 ? Hasher::kSha256 : Hasher::kSha1);
  return hasher.add(concat("blob ", size, kNul));
}

// Hashes files that may be hostile, in a time that the disk's size bounds. A hole or a hard link
// costs nothing to make, so holes are limited and each inode is read once. Threads may share it.
class FileDigests {
 public:
  // Returns nothing for a file that would take the sparse files past 1 GiB in all.
  std::optional<Digest> try_of(int fd, const struct stat& status);
  // Does the same, but refuses such a file by the name `path`.
  Digest of(int fd, const struct stat& status, std::string_view path);

 private:
  bool admit_holes(const struct stat& status);

  std::mutex guard_;
  uint64_t sparse_bytes_ = 0;
  std::map<std::pair<dev_t, ino_t>, Digest> linked_;
};

inline bool is_hex(std::string_view text, size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// Returns the space that a file takes on the disk.
inline uint64_t stored_bytes(const struct stat& status) {
  return static_cast<uint64_t>(status.st_blocks) * 512;
}

}  // namespace cordon
