#pragma once

#include <array>
#include <vector>

#include "base/fd.hpp"
#include "image/reference.hpp"

// A writable root keeps all that it needs in one private folder on disk. The overlay uses "upper",
// "work" and "scaffold" there, and the symlink "image" has the reference that it lies on.
namespace cordon {

// Cordon writes these into every root to describe one run, so no snapshot has them.
inline constexpr std::array kFilesOfTheRun{"/etc/hosts", "/etc/resolv.conf"};

// Tells whether an overlay can write to the file system of this folder.
bool can_hold_a_root(const std::string& folder);
// Makes `folder` one, unless it is. Refuses a file system that cannot hold it.
void prepare_root_folder(const std::string& folder, const ImageReference& image);
// Opens the first few entries. A disk may take a millisecond to free each, which it does only once
// they are closed.
std::vector<Fd> hold_entries_of(const std::string& folder);
ImageReference image_of_root(const std::string& folder);
inline std::string upper_layer_of(const std::string& folder) { return folder + "/upper"; }

}  // namespace cordon
