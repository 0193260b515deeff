#pragma once

#include <functional>
#include <string>

#include "image/store.hpp"

namespace cordon {

struct ImportProgress {
  std::string_view name;
  size_t layer, layers;  // from 1; 0 while an archive is spooled, whose size is not known
  uint64_t done, size;   // bytes of that layer, as it is stored
};

// Imports each image at `path` that is for this machine, and returns their pinned references.
// `name`, unless empty, replaces the names that they come with. If `report` throws, nothing is
// left.
Strings import_images(const ImageStore& store, const std::string& path, const std::string& name,
                      const std::function<void(const ImportProgress&)>& report);

}  // namespace cordon
