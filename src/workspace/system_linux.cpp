#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/file.hpp"
#include "confine/mount_api.hpp"
#include "workspace/system.hpp"

namespace cordon {

Fd find_folder(int top, const std::string& path) { return find_exact(top, path); }

std::string path_of(int fd) { return read_link(descriptor_path(fd)).value_or(""); }

timespec changed_time(const struct stat& status) { return status.st_ctim; }
timespec modified_time(const struct stat& status) { return status.st_mtim; }

bool share_blocks(int from, int to) { return ioctl(to, FICLONE, from) == 0; }

}  // namespace cordon
