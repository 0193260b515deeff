#include "base/disk_reserve.hpp"

#include <sys/statvfs.h>

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {
namespace {

constexpr uint64_t kPlenty = uint64_t{1} << 36;

struct Free {
  int64_t bytes, files;
};

// A file system that sets no bound on one of them gives its total as 0.
Free free_space(const Fd& folder) {
  struct statvfs disk {};
  check(fstatvfs(folder.get(), &disk), "ask for the free space");
  const auto bounded = [](uint64_t total, uint64_t left) {
    return static_cast<int64_t>(total == 0 ? kPlenty : std::min(left, kPlenty));
  };
  const auto block = static_cast<int64_t>(std::min<uint64_t>(disk.f_frsize, 1 << 22));
  return {bounded(disk.f_blocks, disk.f_bavail) * block, bounded(disk.f_files, disk.f_favail)};
}

}  // namespace

DiskReserve::DiskReserve(const std::string& folder) {
  // If it is closed or not yet made, the folder that holds it is on the same disk.
  folder_ = Fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder_) folder_ = open_file(folder.substr(0, folder.rfind('/')), O_RDONLY | O_DIRECTORY);
  const Free free = free_space(folder_);
  bytes_ = std::min<int64_t>(free.bytes / 4, 1 << 30);
  files_ = std::min<int64_t>(free.files / 4, 1 << 16);
}

DiskReserve::Level DiskReserve::level() const {
  const Free free = free_space(folder_);
  // Inodes cannot be used up as fast as this makes it seem, so there is time to look again.
  constexpr int64_t kRoomPerFile = 16 * kBytesPerFile;
  return {free.bytes + free.files * kBytesPerFile,
          std::min(free.bytes - bytes_, (free.files - files_) * kRoomPerFile)};
}

}  // namespace cordon
