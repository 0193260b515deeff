#include "workspace/copy/copy_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "workspace/file_digests.hpp"
#include "workspace/interruption.hpp"
#include "workspace/system.hpp"

namespace cordon {
namespace {

// Writes where `to` stands. A file that has shrunk meanwhile ends it early.
void copy_range(int from, off_t at, off_t end, int to) {
  constexpr size_t kPiecesBetweenChecks = 8;
  std::array<char, 131072> buffer;
  for (size_t pieces = 1; at < end; ++pieces) {
    const size_t wanted = std::min<off_t>(end - at, buffer.size());
    const ssize_t got =
        check(retry([&] { return pread(from, buffer.data(), wanted, at); }), "copy a file");
    if (got == 0) break;
    write_all(to, {buffer.data(), static_cast<size_t>(got)});
    at += got;
    if (pieces % kPiecesBetweenChecks == 1) stop_if_asked();
  }
}

// Holes stay holes, or a sparse file could fill the disk.
void copy_sparse(int from, off_t end, int to) {
  off_t at = 0;
  while (at < end && (at = lseek(from, at, SEEK_DATA)) >= 0) {
    const off_t hole = check(lseek(from, at, SEEK_HOLE), "copy a file");
    check(lseek(to, at, SEEK_SET), "copy a file");
    copy_range(from, at, std::min(hole, end), to);
    at = hole;
    stop_if_asked();
  }
  if (at < 0 && errno != ENXIO) throw_errno("copy a file");
  check(ftruncate(to, end), "copy a file");
}

}  // namespace

bool copy_content(int from, const struct stat& status, int to) {
  if (status.st_size == 0) return false;
  if (share_blocks(from, to)) return true;
  if (stored_bytes(status) < static_cast<uint64_t>(status.st_size)) {
    copy_sparse(from, status.st_size, to);
  } else {
    copy_range(from, 0, status.st_size, to);
  }
  return false;
}

Pieces in_one_piece(std::string_view content) {
  return [content]() mutable { return std::exchange(content, {}); };
}

void create_file(const std::string& path, mode_t mode, const Pieces& content) {
  if (S_ISLNK(mode)) {
    check(symlink(std::string(content()).c_str(), path.c_str()), "make", path);
    return;
  }
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_EXCL, mode & ACCESSPERMS);
  for (std::string_view piece; !(piece = content()).empty();) write_all(file.get(), piece);
}

}  // namespace cordon
