#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "host/git/index.hpp"

namespace cordon {

// This file in a git folder marks a repository that a command made at the top of its workspace.
// Later runs guard it as the user's, but do not trust its index.
inline constexpr const char* kBegunByCommand = "cordon-begun";

// Returns the index's entries for these paths. Both they and the entries' paths are absolute.
std::vector<IndexedFile> tracked_files(const Checkout& checkout, const Strings& paths);

// Whether the index has the file or symlink at the absolute `path` with this mode and content.
bool is_as_indexed(const Checkout& checkout, const std::string& path, mode_t mode,
                   std::string_view content);

// Whether the entry names this content, with or without carriage returns. A command that writes an
// index can forge such an entry only for content that it already knows.
bool names_content(const IndexedFile& entry, std::string content);

// Whether the settings file at the absolute `path` is tracked, so that git would show a rebuilt one
// as modified. If rebuilding `withholds_values`, the index must also have the same content.
bool must_stay_as_tracked(const Checkout& checkout, const std::string& path, bool withholds_values);

}  // namespace cordon
