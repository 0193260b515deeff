#pragma once

#include "workspace/changes/changes.hpp"
#include "workspace/changes/line_diff.hpp"

// Git holds both sides of a file in memory, with some 50 bytes more for each line. These write the
// patch of a file for which that would be too much, in the same format and in fixed memory.
namespace cordon {

// A side that has no content reads as an empty file.
FileWindow window_on(const KeptChanges& kept, const FileState& state);

// Whether a side has more than 8 MiB or 250,000 lines.
bool is_too_large_for_git(const KeptChanges& kept, const Change& change);

void write_large_patches(const KeptChanges& kept, const std::vector<const Change*>& changes,
                         const PatchSink& sink);

}  // namespace cordon
