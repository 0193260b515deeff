#pragma once

#include <map>
#include <string>

#include "workspace/tree.hpp"

namespace cordon {

// The names at which a copy never shows what its source has, now or later.
struct Masks {
  Paths hidden;  // whether or not they exist
  std::map<std::string, std::string, PathOrder>
      links;  // symlinks on the way to those, as they were
};

// An overlay looks each name up in the real tree when it is first used, so a mount on a hidden
// file would miss one that the host makes later. This layer lies between the real tree and the
// command's writes, where neither side can change it.
struct MaskLayer {
  Paths covered;  // each is empty, absent or one of the links
  Paths folders;  // that lead to those; they are open to their owner
};
// Fills `layer`, a new folder. What lies in `left_out` is absent rather than empty.
MaskLayer make_mask_layer(const std::string& source, const std::string& layer, const Masks& masks,
                          const Paths& left_out, bool for_root);

}  // namespace cordon
