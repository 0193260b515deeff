#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "host/git/index.hpp"

namespace cordon {

// A file in the git folder of a repository that a command made at the top of its workspace. Unlike
// one with kMadeByCommand it is guarded as the user's, but its index may say anything.
inline constexpr const char* kBegunByCommand = "cordon-begun";

// The name that git gives this content, as bytes.
std::string object_name(std::string_view content, size_t hash_size);

// Whether the index has the file or symlink at `path`, from the tree, with this mode and content.
bool is_as_indexed(const Checkout& checkout, const std::string& path, mode_t mode,
                   std::string_view content);

// Whether the entry names this content, whatever git's settings do to modes and line ends. A
// command can write an index, but such an entry only for content that it knows.
bool names_content(const IndexedFile& entry, std::string content);

// Whether the checkout tracks the settings file at the absolute `path`, so that a rebuilt one would
// show as a change. If it `withholds_values`, the index must have just this content.
bool must_stay_as_tracked(const Checkout& checkout, const std::string& path, bool withholds_values);

}  // namespace cordon
