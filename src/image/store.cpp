#include "image/store.hpp"

#include <sys/file.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/resolver.hpp"

namespace cordon {
namespace {

Refusal absent(std::string_view text) {
  return {concat("the image ", quote(text), " is not in the store"),
          concat("fetch it: cordon image pull ", shell_quote(text))};
}

uint64_t bytes_in(const std::string& tree) {
  uint64_t bytes = 0;
  walk_tree(tree, AT_FDCWD, {[&](int folder, const std::string& name) {
              struct stat status {};
              if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return Fd();
              if (!S_ISDIR(status.st_mode)) bytes += status.st_size / status.st_nlink;
              return Fd(openat(folder, name.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
            }});
  return bytes;
}

}  // namespace

ImageStore::ImageStore(const Caller& caller)
    : path_(Resolver().resolve(caller.expand("$XDG_DATA_HOME/cordon/images/v1")).real) {}

std::string ImageStore::image_folder(const std::string& id) const {
  return concat(path_, "/unpacked/", id);
}

std::string ImageStore::layer_folder(const std::string& key) const {
  return concat(path_, "/layers/", key);
}

std::string ImageStore::tag_link(std::string short_text) const {
  std::replace(short_text.begin(), short_text.end(), '/', '+');
  return concat(path_, "/tags/", short_text);
}

std::string ImageStore::id_for(const std::string& digest) const {
  const auto link = read_link(concat(path_, "/digests/", digest));
  return link ? std::string(base_name(*link)) : "";
}

bool ImageStore::holds(const std::string& id) const {
  return !id.empty() && path_exists(image_folder(id));
}

bool ImageStore::is_taken(const std::string& digest, const std::string& id) const {
  const std::string pinned = id_for(digest);
  return pinned != id && holds(pinned);
}

Strings ImageStore::ids() const { return list_folder(path_ + "/unpacked"); }

Strings ImageStore::references_of(const std::string& id) const {
  const std::string text = read_if_regular(image_folder(id) + "/references").value_or("");
  Strings references;
  for (const auto line : split(text, '\n')) {
    // Two images may list the same index digest, but it pins only one. The other goes by its ID.
    ImageReference reference = parse_image_reference(line);
    if (is_taken(reference.hex, id)) reference.hex = id;
    references.push_back(reference.text());
  }
  return references;
}

std::string layers_text(const std::vector<StoredLayer>& layers) {
  std::string text;
  for (const auto& [key, digest, size] : layers) text += concat(key, " ", digest, " ", size, "\n");
  return text;
}

std::optional<std::vector<StoredLayer>> ImageStore::layers_of(const std::string& id) const {
  const std::string file = image_folder(id) + "/layers";
  const auto text = read_if_regular(file);
  if (!text) return {};
  std::vector<StoredLayer> layers;
  for (const auto line : split(*text, '\n')) {
    const auto words = split(line, ' ');
    const auto size = words.size() == 3 ? parse_unsigned(words[2]) : std::nullopt;
    if (!size) {
      throw Refusal(concat(quote(file), " is damaged"),
                    concat("remove the image: cordon image remove image@sha256:", id));
    }
    layers.push_back({std::string(words[0]), std::string(words[1]), *size});
  }
  return layers;
}

std::map<std::string, ImageReference> ImageStore::tags() const {
  std::map<std::string, ImageReference> tags;
  for (auto& name : list_folder(path_ + "/tags")) {
    const auto link = read_link(tag_link(name));
    std::replace(name.begin(), name.end(), '+', '/');
    if (link) tags.emplace(name, parse_image_reference(*link));
  }
  return tags;
}

std::optional<ImageReference> ImageStore::only_one_named(const std::string& name) const {
  std::optional<ImageReference> found;
  for (const auto& id : ids()) {
    for (const auto& text : references_of(id)) {
      ImageReference reference = parse_image_reference(text);
      if (ImageName{reference.name}.short_text() != ImageName{name}.short_text()) continue;
      if (found) {
        throw Refusal(concat("several images are named ", quote(name)),
                      "add a tag or a digest from cordon image list");
      }
      found = std::move(reference);
      break;
    }
  }
  return found;
}

std::optional<ImageReference> ImageStore::find(const std::string& text) const {
  if (contains(text, '@')) {
    ImageReference reference = parse_image_reference(text);
    return holds(id_for(reference.hex)) ? std::optional(std::move(reference)) : std::nullopt;
  }
  const ImageName name = parse_image_name(text);
  if (const auto link = read_link(tag_link(name.short_text()))) {
    if (auto tagged = find(*link)) return tagged;
  }
  return name.name == text ? only_one_named(text) : std::nullopt;
}

ImageReference ImageStore::pin(const std::string& text) const {
  auto found = find(text);
  if (!found) throw absent(text);
  return std::move(*found);
}

StoredImage ImageStore::open(const ImageReference& reference) const {
  auto image = open_id(id_for(reference.hex));
  if (!image) throw absent(reference.text());
  return std::move(*image);
}

std::optional<StoredImage> ImageStore::open_id(const std::string& id) const {
  if (id.empty()) return {};
  const std::string folder = image_folder(id);
  Fd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock && errno != ENOENT) throw_errno("open", folder);
  if (!lock) return {};
  check(retry([&] { return flock(lock.get(), LOCK_SH); }), "lock", folder);
  // A removal may have had the lock first.
  struct stat now {};
  if (stat(folder.c_str(), &now) < 0 || now.st_ino != status_of(lock.get()).st_ino) return {};
  const std::string file = folder + "/settings.json";
  const auto settings = read_if_regular(file);
  if (!settings) return {};
  StoredImage image{id, std::move(lock), read_image_settings(JsonInput::parse(*settings, file)),
                    layers_of(id)};
  if (!image.layers) {
    image.trees = {folder + "/rootfs"};
    return image;
  }
  // An overlay takes no folder twice, and the higher one covers all that the lower would.
  for (auto layer = image.layers->rbegin(); layer != image.layers->rend(); ++layer) {
    std::string tree = layer_folder(layer->key) + "/rootfs";
    if (!contains(image.trees, tree)) image.trees.push_back(std::move(tree));
  }
  return image;
}

uint64_t ImageStore::size_of(const std::string& id) const {
  const auto layers = layers_of(id);
  if (!layers) return bytes_in(image_folder(id) + "/rootfs");
  uint64_t size = 0;
  for (const StoredLayer& layer : *layers) size += layer.size;
  return size;
}

std::vector<ListedReference> ImageStore::list() const {
  std::map<std::string, ListedReference> rows;
  for (const auto& id : ids()) {
    struct stat status {};
    if (stat((image_folder(id) + "/settings.json").c_str(), &status) < 0) continue;
    const uint64_t size = size_of(id);
    for (const auto& text : references_of(id)) rows[text] = {text, {}, size, status.st_mtime};
  }
  for (const auto& [tag, reference] : tags()) {
    const auto row = rows.find(reference.text());
    if (row != rows.end()) row->second.tags.push_back(tag);
  }
  std::vector<ListedReference> sorted;
  sorted.reserve(rows.size());
  for (auto& row : rows) sorted.push_back(std::move(row.second));
  return sorted;
}

}  // namespace cordon
