#include "image/manifest.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "image/reference.hpp"
#include "image/settings.hpp"

namespace cordon {
namespace {

#ifdef __aarch64__
constexpr std::string_view kPlatform = "linux/arm64";
#else
constexpr std::string_view kPlatform = "linux/amd64";
#endif
constexpr size_t kMostManifests = 1000;

std::string platform_of(const JsonInput& object) {
  return concat(object.at("os").text(), "/", object.at("architecture").text());
}

std::string checked_hex(const JsonInput& digest) {
  std::string digits(digest_hex(digest.text()));
  if (digits.empty()) throw bad_image(concat(quote(digest.text()), " is not a SHA-256 digest"));
  return digits;
}

std::string name_in(const JsonInput& descriptor) {
  const auto annotations = descriptor.find("annotations");
  if (!annotations) return "";
  if (const auto name = annotations->find("io.containerd.image.name")) {
    return image_name(name->text());
  }
  const auto name = annotations->find("org.opencontainers.image.ref.name");
  // This one is often only a tag.
  const bool is_whole = name && name->text().find_first_of("/:") != std::string::npos;
  return is_whole ? image_name(name->text()) : "";
}

class Lister {
 public:
  explicit Lister(const Bundle& bundle) : bundle_(bundle) {}

  std::vector<ListedImage> list() && {
    if (bundle_.has("index.json")) {
      const auto index = JsonInput::parse(bundle_.read("index.json"), "index.json");
      for (const auto& descriptor : index.at("manifests").items()) {
        follow(descriptor, {name_in(descriptor)});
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
    throw Refusal(concat("there is no image for ", kPlatform, " in it",
                         others_.empty() ? "" : ", only for " + quote(join(others_, ", "))),
                  "fetch the image for this machine");
  }

 private:
  // Empty if the bundle lacks it.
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

  JsonInput read_checked(const std::string& member, const std::string& digits) {
    if (++documents_ > kMostManifests) throw bad_image("it has more than 1,000 manifests");
    const std::string text = bundle_.read(member);
    if (sha256_hex(text) != digits) {
      throw bad_image(concat(quote(member), " does not match its digest"));
    }
    return JsonInput::parse(text, member);
  }

  bool is_for_here(const JsonInput& object) {
    const std::string platform = platform_of(object);
    if (platform != kPlatform && !contains(others_, platform)) others_.push_back(platform);
    return platform == kPlatform;
  }

  void follow(const JsonInput& descriptor, ListedImage image) {
    if (const auto platform = descriptor.find("platform"); platform && !is_for_here(*platform)) {
      return;
    }
    image.digests.push_back(checked_hex(descriptor.at("digest")));
    const std::string digits = image.digests.back();
    add_manifest(read_checked(required_member(digits), digits), std::move(image));
  }

  void add_manifest(const JsonInput& manifest, ListedImage image) {
    if (const auto choices = manifest.find("manifests")) {
      // An index pins one image for each machine: the first that fits.
      const size_t known = images_.size();
      for (const auto& descriptor : choices->items()) {
        if (images_.size() == known) follow(descriptor, image);
      }
      return;
    }
    for (const auto& layer : manifest.at("layers").items()) {
      const std::string digits = checked_hex(layer.at("digest"));
      image.layers.push_back({required_member(digits), digits});
    }
    const std::string id = checked_hex(manifest.at("config").at("digest"));
    add_config(required_member(id), id, std::move(image));
  }

  // Such an archive keeps no manifest of a registry's, so its configuration's digest pins it.
  void add_saved(const JsonInput& saved) {
    ListedImage image;
    if (const auto tags = saved.find("RepoTags"); tags && !tags->texts().empty()) {
      image.name = image_name(tags->texts()[0]);
    }
    for (auto& member : saved.at("Layers").texts()) image.layers.push_back({std::move(member)});
    const std::string member = saved.at("Config").text();
    const size_t start = member.find_last_of("/:") + 1;
    add_config(member, member.substr(start, member.find('.', start) - start), std::move(image));
  }

  void add_config(const std::string& member, const std::string& id, ListedImage image) {
    const JsonInput config = read_checked(member, id);
    if (!is_for_here(config)) return;
    const auto unpacked = config.at("rootfs").at("diff_ids").items();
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

  const Bundle& bundle_;
  std::vector<ListedImage> images_;
  Strings others_;  // platforms
  size_t documents_ = 0;
};

}  // namespace

std::vector<ListedImage> list_images(const Bundle& bundle) { return Lister(bundle).list(); }

}  // namespace cordon
