#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "workspace/changes/changes.hpp"

// Git holds both sides of a file in memory, with some 50 bytes more for each line. These write the
// patch of a file for which that would be too much, in the same format and in fixed memory.
namespace cordon {

// Whether a side has more than 8 MiB or 250,000 lines.
bool is_too_large_for_git(const KeptChanges& kept, const Change& change);

using PatchSink = std::function<void(std::string_view bytes)>;
void write_large_patches(const KeptChanges& kept, const std::vector<const Change*>& changes,
                         const PatchSink& sink);

// As git writes a path that needs quotes.
std::string c_quoted(std::string_view path);

}  // namespace cordon
