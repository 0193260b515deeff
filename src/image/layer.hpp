#pragma once

#include "image/frame.hpp"
#include "image/layer_stack.hpp"
#include "image/tar.hpp"

namespace cordon {

inline constexpr std::string_view kWhiteoutPrefix = ".wh.";
inline constexpr std::string_view kOpaqueMarker = ".wh..wh..opq";

// Applies a layer, an uncompressed tar, to the tree at the folder `root`, which lies on `beneath`
// and which nothing else may change meanwhile. Nothing outside those is read, written or linked,
// whatever the layer holds. Owners, special files, extended attributes and setuid bits are left
// out. What it removes from `beneath` gets a whiteout. It adds its number of entries to `entries`,
// which has a limit. With a frame, `root` has to start empty.
//
// Returns whether the result could differ on other layers than `beneath`.
bool apply_layer(int root, const LayerStack& beneath, ByteSource layer, size_t& entries,
                 FrameWriter* frame = nullptr);

}  // namespace cordon
