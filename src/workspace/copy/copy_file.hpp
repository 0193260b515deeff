#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>

namespace cordon {

// Copies a file, as large as `status` says, into an empty one. True if the two now share their
// blocks. A signal can interrupt it.
bool copy_content(int from, const struct stat& status, int to);

// Gives the next piece of some content, and at its end an empty one. A small content is one piece.
using Pieces = std::function<std::string_view()>;
Pieces in_one_piece(std::string_view content);

// Makes a new regular file or, if `mode` says so, a symlink to `content`.
void create_file(const std::string& path, mode_t mode, const Pieces& content);

}  // namespace cordon
