#pragma once

#include <functional>

#include "image/store.hpp"

namespace cordon {

// Writes the image that `text` names as a tar of an OCI layout, which is a `docker save` archive
// too. `tick` is called often, and may throw.
void export_image(const ImageStore& store, const std::string& text, int output,
                  const std::function<void()>& tick);

}  // namespace cordon
