#pragma once

#include "image/tar.hpp"

namespace cordon {

// Applies a layer, an uncompressed tar, to the tree at the folder `root`, which nothing else may
// change meanwhile. Nothing outside that tree is read, written or linked, whatever the layer holds.
// Owners, special files, extended attributes and setuid bits are left out. It adds its number
// of entries to `entries`, which has a limit.
void apply_layer(int root, ByteSource layer, size_t& entries);

// Adds the mount points that every sandbox needs, where the image lacks them.
void add_mount_points(int root);

}  // namespace cordon
