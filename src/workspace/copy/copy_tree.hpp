#pragma once

#include <string>

#include "workspace/tree.hpp"

// Real copies of trees, file by file.
namespace cordon {

// Gives `file` the entry's mode and time, and its owner if `owner_too`. A folder stays writable.
void copy_attributes(const Entry& entry, int file, bool owner_too);

// Copies the folders, symlinks and readable files of `tree` into an empty folder, and makes `tree`
// describe the copy. True if any file shares its original's blocks.
bool copy_tree(Tree& tree, const std::string& destination, bool owners_too);

// Fills an empty folder from one of Cordon's own, in which overlays' upper layers stay usable.
void mirror_tree(const std::string& from, const std::string& to, bool for_root);

}  // namespace cordon
