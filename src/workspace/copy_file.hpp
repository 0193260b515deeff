#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace cordon {

// Copies the first `size` bytes into an empty file. True if the two now share their blocks.
bool copy_content(int from, int to, uint64_t size);

// Makes a new regular file or, if `mode` says so, a symlink to `content`.
void create_file(const std::string& path, mode_t mode, std::string_view content);

}  // namespace cordon
