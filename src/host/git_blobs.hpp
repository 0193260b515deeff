#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "host/git_index.hpp"

namespace cordon {

// The name that git gives this content, as bytes.
std::string object_name(std::string_view content, size_t hash_size);

// Whether the index has the file or symlink at `path`, from the tree, with this mode and content.
bool is_as_indexed(const Checkout& checkout, const std::string& path, mode_t mode,
                   std::string_view content);

}  // namespace cordon
