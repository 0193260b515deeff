#pragma once

#include "image/draft.hpp"
#include "image/layer_stack.hpp"
#include "image/tar.hpp"

namespace cordon {

// The store's images have no more layers than this. Docker takes a few less, and the kernel 500.
inline constexpr size_t kMostLayers = 128;

// Builds an image's layers in a draft, from the bottom up.
//
// Most layers unpack to the same files on any image, and their key is their digest. One that
// removes something, or goes through a folder that it does not list, depends on the layers beneath.
// Its key covers their digests too.
class StackBuilder {
 public:
  explicit StackBuilder(const ImageDraft& draft) : draft_(draft) {}

  // Says which layers of an image with these digests are there already, and holds them.
  std::vector<std::optional<StoredLayer>> find(const Strings& digests) const;
  void add_stored(const StoredLayer& layer);
  // Unpacks an uncompressed tar. `expected`, unless empty, has to be its digest.
  void add_tar(const ByteSource& tar, const std::string& expected = "");

  const std::vector<StoredLayer>& layers() const { return layers_; }
  LayerStack files() const;

 private:
  const ImageDraft& draft_;
  std::vector<StoredLayer> layers_;
  std::string chain_;  // covers the digests of all those
  size_t entries_ = 0;
};

Refusal wrong_layer_digest(const std::string& digest);

}  // namespace cordon
