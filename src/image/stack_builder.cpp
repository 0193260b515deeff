#include "image/stack_builder.hpp"

#include "base/digest.hpp"
#include "base/file.hpp"
#include "image/layer.hpp"

namespace cordon {
namespace {

// It starts with a letter that no digest has, so an image cannot list it as one.
std::string chained(const std::string& chain, const std::string& digest) {
  return "x" + sha256_hex(concat(chain, " ", digest)).substr(1);
}

}  // namespace

Refusal wrong_layer_digest(const std::string& digest) {
  return bad_image(concat("the layer sha256:", digest, " does not match its digest"));
}

std::vector<std::optional<StoredLayer>> StackBuilder::find(const Strings& digests) const {
  std::vector<std::optional<StoredLayer>> found;
  std::string chain;
  for (const auto& digest : digests) {
    chain = chained(chain, digest);
    auto& layer = found.emplace_back();
    for (const std::string& key : {digest, chain}) {
      const auto size = layer ? std::nullopt : draft_.hold_layer(key);
      if (size) layer = {key, digest, *size};
    }
  }
  return found;
}

void StackBuilder::add_stored(const StoredLayer& layer) {
  layers_.push_back(layer);
  chain_ = chained(chain_, layer.digest);
}

LayerStack StackBuilder::files() const {
  Strings trees;
  for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
    trees.push_back(draft_.layer_folder(layer->key) + "/rootfs");
  }
  return LayerStack(trees);
}

// One pass hashes and unpacks. A layer that turns out not to match has touched only the draft.
void StackBuilder::add_tar(const ByteSource& tar, const std::string& expected) {
  const std::string folder = draft_.path() + "/unpacking";
  make_folders(folder + "/rootfs");
  const Fd root = open_file(folder + "/rootfs", O_RDONLY | O_DIRECTORY);
  Hasher hash;
  FrameWriter frame(folder);
  const ByteSource bytes = frame.record([&] {
    const std::string_view block = tar();
    hash.add(block);
    return block;
  });
  const bool depends = apply_layer(root.get(), files(), bytes, entries_, &frame);
  while (!bytes().empty()) continue;
  const std::string digest = hash.finish_hex();
  if (!expected.empty() && digest != expected) throw wrong_layer_digest(expected);
  const StoredLayer layer{depends ? chained(chain_, digest) : digest, digest, frame.finish()};
  draft_.add_layer(folder, layer);
  add_stored(layer);
}

}  // namespace cordon
