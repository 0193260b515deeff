#pragma once

#include <sys/stat.h>

#include <string>

#include "base/fd.hpp"

// What POSIX leaves to each system: system_linux.cpp and system_macos.cpp define these.
namespace cordon {

// A folder to look names up in, reached without following any symlink. None, with errno set, if
// that fails.
Fd find_folder(int top, const std::string& path);
// Where an open file is. For a pipe or the like, no absolute path.
std::string path_of(int fd);

timespec changed_time(const struct stat& status);
timespec modified_time(const struct stat& status);

// Makes an empty file a copy of another that costs no space. False if the file system cannot.
bool share_blocks(int from, int to);

}  // namespace cordon
