#include "workspace/copy_file.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {

bool copy_content(int from, int to, uint64_t size) {
  if (size == 0) return false;
  if (ioctl(to, FICLONE, from) == 0) return true;
  // Holes stay holes, or a sparse file could fill the disk.
  const auto end = static_cast<off_t>(size);
  off_t at = 0;
  off_t written = 0;
  while (at < end && (at = lseek(from, at, SEEK_DATA)) >= 0) {
    const off_t hole = std::min(check(lseek(from, at, SEEK_HOLE), "copy a file"), end);
    check(lseek(to, at, SEEK_SET), "copy a file");
    while (at < hole && check(sendfile(to, from, &at, hole - at), "copy a file") > 0) {
    }
    written = at = std::max(at, hole);
  }
  if (at < 0 && errno != ENXIO) throw_errno("copy a file");
  if (written != end) check(ftruncate(to, end), "copy a file");
  return false;
}

void create_file(const std::string& path, mode_t mode, std::string_view content) {
  if (S_ISLNK(mode)) {
    check(symlink(std::string(content).c_str(), path.c_str()), "make", path);
  } else {
    write_all(open_file(path, O_WRONLY | O_CREAT | O_EXCL, mode & ACCESSPERMS).get(), content);
  }
}

}  // namespace cordon
