#pragma once

#include <dirent.h>

#include <memory>

#include "base/file.hpp"

namespace cordon {

// The status of the entry itself, even of a symlink. It is all zero if nothing is there.
inline struct stat entry_status(const std::string& path, int folder = AT_FDCWD) {
  struct stat status {};
  if (fstatat(folder, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) expect_absent(path);
  return status;
}

// Lists a folder with the type of each entry, which list_folder() does not give.
class FolderReader {
 public:
  // It takes over `stream`. A null one stands for a folder that is absent or closed.
  FolderReader(DIR* stream, const std::string& path) : stream_(stream, closedir), path_(path) {
    if (!stream) expect_absent(path);
  }

  // Skips "." and "..", and returns null at the end.
  const dirent* next() {
    for (const dirent* entry = nullptr; stream_ && (errno = 0, entry = readdir(stream_.get()));) {
      if (const std::string_view name = entry->d_name; name != "." && name != "..") return entry;
    }
    if (stream_ && errno != 0) expect_absent(path_);
    return nullptr;
  }

  // Some file systems leave the type out of their listings.
  mode_t type_of(const dirent& entry) const {
    return entry.d_type != DT_UNKNOWN ? DTTOIF(entry.d_type)
                                      : entry_status(entry.d_name, dirfd(stream_.get())).st_mode;
  }

 private:
  std::unique_ptr<DIR, int (*)(DIR*)> stream_;
  const std::string& path_;
};

}  // namespace cordon
