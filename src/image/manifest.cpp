#include "image/manifest.hpp"

#include <array>
#include <map>
#include <set>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "image/reference.hpp"
#include "image/settings.hpp"

namespace cordon {
namespace {

constexpr size_t kMostManifests = 1000;

constexpr std::array<std::string_view, 4> kManifestTypes{
    "application/vnd.oci.image.index.v1+json", "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json"};
constexpr std::array<std::string_view, 3> kConfigTypes{
    "application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json",
    "application/octet-stream"};

std::string own_platform() { return concat("linux/", kImageArchitecture); }

// Returns "" if the key is absent.
std::string text_at(const JsonInput& object, std::string_view key) {
  const auto found = object.find(key);
  return found ? found->text() : "";
}

// Go writes an empty list as null.
std::vector<JsonInput> items_at(const JsonInput& object, std::string_view key) {
  const auto found = object.find(key);
  return found ? found->items() : std::vector<JsonInput>();
}

// Sorts by CPU variant. Machines may share a store, and all of them can run the oldest variant.
std::vector<JsonInput> oldest_variant_first(const std::vector<JsonInput>& descriptors) {
  std::multimap<std::string, JsonInput> by_variant;
  for (const auto& descriptor : descriptors) {
    const auto platform = descriptor.find("platform");
    const std::string variant = platform ? text_at(*platform, "variant") : "";
    by_variant.emplace(variant == "v1" || variant == "v8" ? "" : variant, descriptor);
  }
  std::vector<JsonInput> sorted;
  for (const auto& [variant, descriptor] : by_variant) sorted.push_back(descriptor);
  return sorted;
}

std::string checked_hex(const JsonInput& digest) {
  std::string digits(digest_hex(digest.text()));
  if (digits.empty()) throw bad_image(concat(quote(digest.text()), " is not a SHA-256 digest"));
  return digits;
}

ImageName name_in(const JsonInput& descriptor) {
  const auto annotations = descriptor.find("annotations");
  if (!annotations) return {};
  if (const auto name = annotations->find("io.containerd.image.name")) {
    return read_image_name(name->text());
  }
  const std::string name = text_at(*annotations, "org.opencontainers.image.ref.name");
  if (name.find_first_of("/:") != std::string::npos) return read_image_name(name);
  return {"", read_image_name("image:" + name).tag};  // this one is often only a tag
}

class Lister {
 public:
  explicit Lister(const ImageFiles& bundle) : bundle_(bundle) {}

  std::vector<ListedImage> list() && {
    if (bundle_.has("index.json")) {
      const auto index = JsonInput::parse(bundle_.read("index.json"), "index.json");
      for (const auto& descriptor : items_at(index, "manifests")) {
        if (may_be_for_this_machine(descriptor)) follow(descriptor, {name_in(descriptor)});
      }
    } else if (bundle_.has("manifest.json")) {
      const std::string text = bundle_.read("manifest.json");
      const auto document = JsonInput::parse(text, "manifest.json");
      if (document.is_list()) {
        for (const auto& saved : document.items()) add_saved(saved);
      } else {
        add_manifest(document, {.digests = {sha256_hex(text)}});
      }
    } else {
      throw bad_image("it has neither index.json nor manifest.json");
    }
    if (!images_.empty()) return std::move(images_);
    if (!missing_manifest_.empty()) required_member(missing_manifest_);
    const std::string others = join({others_.begin(), others_.end()}, ", ");
    throw Refusal(concat("there is no image for ", own_platform(), " in it",
                         others.empty() ? "" : ", only for " + quote(others)),
                  "fetch the image for this machine");
  }

 private:
  // Returns "" if the bundle lacks the blob.
  std::string member_for(const std::string& digits) const {
    for (auto& name : {"blobs/sha256/" + digits, digits, digits + ".manifest.json"}) {
      if (bundle_.has(name)) return name;
    }
    return "";
  }

  std::string required_member(const std::string& digits) const {
    std::string member = member_for(digits);
    if (member.empty()) throw bad_image(concat("it lacks the blob sha256:", digits));
    return member;
  }

  JsonInput read_checked(const std::string& member, const std::string& digits, std::string& text) {
    if (++documents_ > kMostManifests) throw bad_image("it has more than 1,000 manifests");
    text = bundle_.read(member);
    if (sha256_hex(text) != digits) {
      throw bad_image(concat(quote(member), " does not match its digest"));
    }
    return JsonInput::parse(text, member);
  }

  bool is_for_this_machine(const JsonInput& object) {
    const std::string platform =
        concat(text_at(object, "os"), "/", text_at(object, "architecture"));
    if (platform != own_platform()) others_.insert(platform);
    return platform == own_platform();
  }

  // Signatures, attestations and the like lie beside images, and are no error.
  template <typename Types>
  bool has_type(const JsonInput& descriptor, const Types& known) {
    const std::string type = text_at(descriptor, "mediaType");
    if (type.empty() || contains(known, type)) return true;
    others_.insert(type);
    return false;
  }

  bool may_be_for_this_machine(const JsonInput& descriptor) {
    const auto platform = descriptor.find("platform");
    return has_type(descriptor, kManifestTypes) && (!platform || is_for_this_machine(*platform));
  }

  void follow(const JsonInput& descriptor, ListedImage image) {
    image.digests.push_back(checked_hex(descriptor.at("digest")));
    const std::string digits = image.digests.back();
    std::string text;
    add_manifest(read_checked(required_member(digits), digits, text), std::move(image));
  }

  // An index pins one image for each machine. An engine saves only those that it has pulled.
  void choose_from(const JsonInput& index, const ListedImage& image) {
    const size_t known = images_.size();
    for (const auto& descriptor : oldest_variant_first(index.items())) {
      if (images_.size() > known || !may_be_for_this_machine(descriptor)) continue;
      if (const auto digits = checked_hex(descriptor.at("digest")); member_for(digits).empty()) {
        missing_manifest_ = digits;
      } else {
        follow(descriptor, image);
      }
    }
  }

  void add_manifest(const JsonInput& manifest, ListedImage image) {
    if (const auto index = manifest.find("manifests")) return choose_from(*index, image);
    if (manifest.find("fsLayers")) throw bad_image("its manifest has Docker's retired schema 1");
    const JsonInput descriptor = manifest.at("config");
    if (!has_type(descriptor, kConfigTypes)) return;
    const std::string id = checked_hex(descriptor.at("digest"));
    const JsonInput config = read_checked(required_member(id), id, image.config);
    if (!is_for_this_machine(config)) return;
    for (const auto& layer : items_at(manifest, "layers")) {
      if (text_at(layer, "mediaType").ends_with("+encrypted")) {
        throw Refusal("the image is encrypted", "fetch it with skopeo copy --decryption-key");
      }
      const std::string digits = checked_hex(layer.at("digest"));
      image.layers.push_back({required_member(digits), digits});
    }
    add_image(config, id, std::move(image));
  }

  // Such an archive keeps no manifest of a registry's, so its configuration's digest pins it.
  void add_saved(const JsonInput& saved) {
    ListedImage image;
    if (const auto tags = saved.find("RepoTags"); tags && !tags->texts().empty()) {
      image.name = read_image_name(tags->texts()[0]);
    }
    for (const auto& layer : items_at(saved, "Layers")) image.layers.push_back({layer.text()});
    const std::string member = saved.at("Config").text();
    const size_t start = member.find_last_of("/:") + 1;
    std::string id = member.substr(start, member.find('.', start) - start);
    // Most tools name the file by its digest, but Jib calls it config.json.
    if (digest_hex(concat(kDigestPrefix, id)).empty()) id = sha256_hex(bundle_.read(member));
    const JsonInput config = read_checked(member, id, image.config);
    if (is_for_this_machine(config)) add_image(config, id, std::move(image));
  }

  void add_image(const JsonInput& config, const std::string& id, ListedImage image) {
    const JsonInput rootfs = config.at("rootfs");
    if (const std::string type = text_at(rootfs, "type"); type != "layers") {
      throw bad_image(concat("its root file system has the unknown type ", quote(type)));
    }
    const auto unpacked = items_at(rootfs, "diff_ids");
    if (unpacked.size() != image.layers.size()) {
      throw bad_image("its manifest and its configuration differ in the number of layers");
    }
    for (size_t i = 0; i < unpacked.size(); ++i)
      image.layers[i].unpacked = checked_hex(unpacked[i]);
    image.settings = "{}";
    if (const auto settings = config.find("config")) {
      read_image_settings(*settings);  // refuses now what no run could read
      image.settings = json_text(settings->value());
    }
    image.digests.push_back(id);
    images_.push_back(std::move(image));
  }

  const ImageFiles& bundle_;
  std::vector<ListedImage> images_;
  std::set<std::string> others_;  // platforms and media types
  std::string missing_manifest_;  // a manifest for this machine that the bundle lacks
  size_t documents_ = 0;
};

}  // namespace

std::vector<ListedImage> list_images(const ImageFiles& files) { return Lister(files).list(); }

}  // namespace cordon
