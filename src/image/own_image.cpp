#include "image/own_image.hpp"

#include <nlohmann/json.hpp>

#include "base/digest.hpp"
#include "base/file.hpp"
#include "image/manifest.hpp"
#include "image/pack.hpp"
#include "image/stack_builder.hpp"

namespace cordon {
namespace {

Strings diff_ids_of(const std::vector<StoredLayer>& layers) {
  Strings digests;
  for (const StoredLayer& layer : layers) digests.push_back(concat(kDigestPrefix, layer.digest));
  return digests;
}

Json parse_config(const std::string& text) {
  return JsonInput::parse(text, "the image's configuration").value();
}

Strings diff_ids_in(const Json& config) {
  return config.value("/rootfs/diff_ids"_json_pointer, Json()).is_array()
             ? config["rootfs"]["diff_ids"].get<Strings>()
             : Strings();
}

}  // namespace

std::string config_for(const std::string& parent, const std::vector<StoredLayer>& layers) {
  Json config = parse_config(parent);
  Strings known = diff_ids_in(config);
  const Strings digests = diff_ids_of(layers);
  if (!digests.empty()) known.push_back(digests.back());
  // The history has an entry for each layer, so it is true only of the parent's layers and one
  // more.
  if (known == digests && config.contains("history") && config["history"].is_array()) {
    config["history"].push_back({{"created_by", "cordon"}});
  } else {
    config.erase("history");
  }
  config["os"] = "linux";
  config["architecture"] = kImageArchitecture;
  if (!config["config"].is_object()) config["config"] = Json::object();
  config["rootfs"] = {{"type", "layers"}, {"diff_ids", digests}};
  return json_text(config);
}

std::string manifest_for(const std::string& config, const std::vector<StoredLayer>& layers) {
  const auto descriptor = [](const char* type, const std::string& digits, uint64_t size) {
    return Json{{"mediaType", concat("application/vnd.oci.image.", type)},
                {"digest", concat(kDigestPrefix, digits)},
                {"size", size}};
  };
  Json manifest{{"schemaVersion", 2},
                {"mediaType", "application/vnd.oci.image.manifest.v1+json"},
                {"config", descriptor("config.v1+json", sha256_hex(config), config.size())},
                {"layers", Json::array()}};
  for (const StoredLayer& layer : layers) {
    manifest["layers"].push_back(descriptor("layer.v1.tar", layer.digest, layer.size));
  }
  return json_text(manifest);
}

NewImage own_image(const ImageName& name, const std::string& parent,
                   const std::vector<StoredLayer>& layers) {
  const std::string config = config_for(parent, layers);
  const std::string id = sha256_hex(config);
  return {id,
          name,
          {sha256_hex(manifest_for(config, layers)), id},
          config,
          json_text(parse_config(config)["config"]),
          layers};
}

std::vector<StoredLayer> layers_for(const ImageStore& store, const StoredImage& image) {
  if (auto layers = store.layers_of(image.id)) return std::move(*layers);
  ImageDraft draft(store);
  StackBuilder builder(draft);
  builder.add_tar(pack_tree(image.trees.at(0), TreeKind::kLayer));
  draft.commit_layers_of(image.id, builder.layers());
  return store.layers_of(image.id).value_or(builder.layers());
}

std::string config_of(const ImageStore& store, const StoredImage& image,
                      const std::vector<StoredLayer>& layers) {
  const std::string folder = store.image_folder(image.id);
  const std::string config = read_if_regular(folder + "/config.json").value_or("");
  if (config.empty()) {
    return config_for(concat(R"({"config":)", read_input(folder + "/settings.json"), "}"), layers);
  }
  const bool fits = diff_ids_in(parse_config(config)) == diff_ids_of(layers);
  return fits ? config : config_for(config, layers);
}

}  // namespace cordon
