#pragma once

#include "image/draft.hpp"

// The documents of an image that Cordon makes or exports. Its layers are not compressed.
namespace cordon {

// Returns the configuration of an image with these layers, and otherwise like `parent`, which is a
// configuration or "{}". It holds no time, so the same content gives the same digest.
std::string config_for(const std::string& parent, const std::vector<StoredLayer>& layers);
std::string manifest_for(const std::string& config, const std::vector<StoredLayer>& layers);
NewImage own_image(const ImageName& name, const std::string& parent,
                   const std::vector<StoredLayer>& layers);

// Returns the image's layers. A flat image is first made into one layer, and stays so.
std::vector<StoredLayer> layers_for(const ImageStore& store, const StoredImage& image);
// Returns a configuration that lists those layers. It is the original, unless the image was flat.
std::string config_of(const ImageStore& store, const StoredImage& image,
                      const std::vector<StoredLayer>& layers);

}  // namespace cordon
