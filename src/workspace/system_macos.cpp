// The lint reads this file on Linux too, where these names do not exist.
#ifdef __APPLE__

#include <fcntl.h>

#include <array>
#include <climits>

#include "workspace/system.hpp"

namespace cordon {

Fd find_folder(int top, const std::string& path) {
  return Fd(openat(top, path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW_ANY | O_CLOEXEC));
}

std::string path_of(int fd) {
  std::array<char, PATH_MAX> path{};
  return fcntl(fd, F_GETPATH, path.data()) == 0 ? path.data() : "";
}

Strings files_fed_by_output(bool /*in_any_group*/) { return {path_of(1), path_of(2)}; }

timespec changed_time(const struct stat& status) { return status.st_ctimespec; }
timespec modified_time(const struct stat& status) { return status.st_mtimespec; }

bool share_blocks(int /*from*/, int /*to*/) { return false; }

}  // namespace cordon

#endif
