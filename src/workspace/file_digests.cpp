#include "workspace/file_digests.hpp"

#include "base/text.hpp"
#include "workspace/interruption.hpp"

namespace cordon {

void hash_content(Hasher& hasher, int fd, uint64_t size) {
  constexpr uint64_t kStep = uint64_t{4} << 20;
  for (; size > kStep; size -= kStep) {
    hasher.add_file(fd, kStep);
    stop_if_asked();
  }
  hasher.add_file(fd, size);
}

Digest FileDigests::of(int fd, const struct stat& status, std::string_view path) {
  if (const auto digest = try_of(fd, status)) return *digest;
  throw Refusal(concat(quote(path), " takes the sparse files past 1 GiB"),
                "remove it, or for verify have git ignore it");
}

std::optional<Digest> FileDigests::try_of(int fd, const struct stat& status) {
  constexpr off_t kWorthRemembering = 16384;
  const bool is_linked = status.st_nlink > 1 && status.st_size > kWorthRemembering;
  const std::pair inode(status.st_dev, status.st_ino);
  if (is_linked) {
    const std::lock_guard lock(guard_);
    if (const auto known = linked_.find(inode); known != linked_.end()) return known->second;
  }
  if (!admit_holes(status)) return std::nullopt;
  Hasher hasher;
  hash_content(hasher, fd, status.st_size);
  const Digest digest = hasher.finish();
  if (is_linked) {
    const std::lock_guard lock(guard_);
    linked_[inode] = digest;
  }
  return digest;
}

bool FileDigests::admit_holes(const struct stat& status) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 30;
  constexpr uint64_t kRatio = 16;    // above what a file system's compression usually gains
  constexpr uint64_t kInline = 512;  // so little may be stored in no block at all
  const uint64_t size = status.st_size;
  if (size / kRatio < stored_bytes(status) + kInline) return true;
  const std::lock_guard lock(guard_);
  if (size > kMostBytes - sparse_bytes_) return false;
  sparse_bytes_ += size;
  return true;
}

}  // namespace cordon
