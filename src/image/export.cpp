#include "image/export.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "base/digest.hpp"
#include "image/frame.hpp"
#include "image/own_image.hpp"

namespace cordon {
namespace {

std::string blob_name(const std::string& digits) { return "blobs/sha256/" + digits; }

// Returns NAME:TAG for an engine, or "" if no tag leads to the image.
std::string exported_name(const ImageStore& store, const std::string& text, const std::string& id) {
  const std::string asked = read_image_name(text).short_text();
  std::string chosen;
  for (const auto& [tag, reference] : store.tags()) {
    if (store.id_for(reference.hex) == id && (chosen.empty() || tag == asked)) chosen = tag;
  }
  if (chosen.empty()) return "";
  const ImageName name = read_image_name(chosen);
  return concat(lowercase(name.name), ":", name.tag);  // engines take no capitals there
}

}  // namespace

void export_image(const ImageStore& store, const std::string& text, int output,
                  const std::function<void()>& tick) {
  const StoredImage image = store.open(store.pin(text));
  std::vector<StoredLayer> layers;
  with_room_in_store([&] { layers = layers_for(store, image); });
  const std::string config = config_of(store, image, layers);
  const std::string manifest = manifest_for(config, layers);

  Json descriptor{{"mediaType", "application/vnd.oci.image.manifest.v1+json"},
                  {"digest", digest_text(manifest)},
                  {"size", manifest.size()}};
  Json saved{{"Config", blob_name(sha256_hex(config))}, {"Layers", Json::array()}};
  for (const StoredLayer& layer : layers) saved["Layers"].push_back(blob_name(layer.digest));
  if (const std::string name = exported_name(store, text, image.id); !name.empty()) {
    descriptor["annotations"] = {{"io.containerd.image.name", name},
                                 {"org.opencontainers.image.ref.name", name}};
    saved["RepoTags"] = {name};
  }

  TarWriter tar(output);
  const auto add_file = [&](const std::string& name, uint64_t size) {
    tar.add({TarEntry::kFile, name, "", 0644, {}, static_cast<off_t>(size)});
  };
  const auto add_text = [&](const std::string& name, const std::string& content) {
    add_file(name, content.size());
    tar.write(content);
  };
  add_text("oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
  add_text("index.json", json_text({{"schemaVersion", 2}, {"manifests", {descriptor}}}));
  add_text("manifest.json", json_text(Json::array({saved})));
  for (const char* folder : {"blobs", "blobs/sha256"})
    tar.add({TarEntry::kFolder, folder, "", 0755});
  add_text(blob_name(sha256_hex(manifest)), manifest);
  add_text(blob_name(sha256_hex(config)), config);
  std::set<std::string> written;
  for (const StoredLayer& layer : layers) {
    if (!written.insert(layer.digest).second) continue;
    add_file(blob_name(layer.digest), layer.size);
    tar.write_all_of([&tick, bytes = layer_tar(store.layer_folder(layer.key), layer.digest)] {
      tick();
      return bytes();
    });
  }
  tar.finish();
}

}  // namespace cordon
