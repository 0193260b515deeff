#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>

#include "workspace/tree.hpp"

namespace cordon {

// Copies a file, as large as `status` says, into an empty one. Returns true if the two now share
// their blocks. A signal can interrupt it.
bool copy_content(int from, const struct stat& status, int to);

// Gives the next piece of some content, and at its end an empty one. A small content is one piece.
using Pieces = std::function<std::string_view()>;
Pieces in_one_piece(std::string_view content);

// Makes a new regular file or, if `mode` says so, a symlink to `content`.
void create_file(const std::string& path, mode_t mode, const Pieces& content);
void create_file(const std::string& path, mode_t mode, std::string_view content);

// Gives a file that root has made to `owner`, if there is one.
void give_to(const std::optional<Identity>& owner, const std::string& path);
// Gives `file` the entry's mode and time, and its owner if `owner_too`. A folder stays writable.
void copy_attributes(const Entry& entry, int file, bool owner_too);

// Copies the folders, symlinks and readable files of `tree` into a folder that lacks the files, and
// makes `tree` describe the copy. Returns true if any file shares its original's blocks.
bool copy_tree(Tree& tree, const std::string& destination, bool owners_too);

// Copies a tree of Cordon's own over a folder, so that overlays' upper layers in it stay usable.
void mirror_tree(Tree tree, const std::string& to, bool for_root);

}  // namespace cordon
