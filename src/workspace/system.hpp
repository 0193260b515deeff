#pragma once

#include <sys/stat.h>

#include <string>

#include "base/fd.hpp"
#include "base/text.hpp"

// POSIX leaves these to each system. system_linux.cpp and system_macos.cpp define them.
namespace cordon {

// Opens a folder to look names up in, without following any symlink. If that fails, it returns no
// descriptor and sets errno.
Fd find_folder(int top, const std::string& path);
// Returns where an open file is. For a pipe or the like, that is no absolute path.
std::string path_of(int fd);

// Returns the files that this process's stdout and stderr end up in, also by way of a program such
// as tee. A shell puts a pipeline in one process group, and to look only there is much quicker.
Strings files_fed_by_output(bool in_any_group);

timespec changed_time(const struct stat& status);
timespec modified_time(const struct stat& status);

// Makes an empty file a copy that costs no space. Returns false if the file system cannot.
bool share_blocks(int from, int to);

}  // namespace cordon
