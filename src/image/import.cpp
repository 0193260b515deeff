#include "image/import.hpp"

#include "base/digest.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "image/layer.hpp"
#include "image/manifest.hpp"

namespace cordon {
namespace {

using Report = std::function<void(const ImportProgress&)>;

// One pass decompresses, hashes and unpacks. A layer that turns out not to match has touched only
// the draft.
void unpack_layer(const Bundle& bundle, const ListedLayer& layer, int root, size_t& entries,
                  UnpackLimit& limit,
                  const std::function<void(uint64_t done, uint64_t size)>& report) {
  const Bundle::Member member = bundle.open(layer.member);
  const bool has_two_digests = !layer.stored.empty() && layer.stored != layer.unpacked;
  Hasher stored_hash, unpacked_hash;
  uint64_t done = 0;
  const ByteSource stored = [&] {
    const std::string_view bytes = member.bytes();
    limit.count_output(bytes.size());
    if (has_two_digests) stored_hash.add(bytes);
    if (!bytes.empty()) report(done += bytes.size(), member.size);
    return bytes;
  };
  std::optional<TarReader> decompressor;
  bool has_content = true;
  if (layer.stored != layer.unpacked) {
    has_content = decompressor.emplace(stored, TarReader::kDecompressOnly).next().has_value();
  }
  const ByteSource unpacked = [&] {
    if (!has_content) return std::string_view();
    const std::string_view bytes = decompressor ? decompressor->read().bytes : stored();
    has_content = !bytes.empty();
    limit.count_output(bytes.size());
    unpacked_hash.add(bytes);
    if (has_content) report(done, member.size);
    return bytes;
  };
  apply_layer(root, unpacked, entries);
  while (!unpacked().empty()) continue;
  while (!stored().empty()) continue;
  if (unpacked_hash.finish_hex() != layer.unpacked ||
      (has_two_digests && stored_hash.finish_hex() != layer.stored)) {
    throw bad_image(concat("the layer ", quote(layer.member), " does not match its digest"));
  }
}

bool is_out_of_room(const SystemError& error) {
  return error.code() == ENOSPC || error.code() == EDQUOT;
}

void unpack_image(const Bundle& bundle, const ListedImage& image, const std::string& folder,
                  UnpackLimit& limit, const Report& report) try {
  make_folders(folder + "/rootfs");
  const Fd root = open_file(folder + "/rootfs", O_RDONLY | O_DIRECTORY);
  size_t entries = 0;
  for (size_t i = 0; i < image.layers.size(); ++i) {
    unpack_layer(bundle, image.layers[i], root.get(), entries, limit,
                 [&](uint64_t done, uint64_t size) {
                   report({image.name, i + 1, image.layers.size(), done, size});
                 });
  }
  add_mount_points(root.get());
  AtomicFile(folder + "/settings.json").commit(image.settings);
} catch (const SystemError& error) {
  if (is_out_of_room(error)) throw;
  throw bad_image(error.what());
}

std::string name_from_file(const std::string& path) {
  const std::string whole = normal_path("/" + path);
  const std::string_view file = base_name(whole);
  const std::string name = image_name(lowercase(file.substr(0, file.find('.'))));
  return name.empty() ? "image" : name;
}

Strings import_in(const std::string& draft, const ImageStore& store, const std::string& path,
                  const std::string& name, const Report& report) {
  UnpackLimit limit;
  const Bundle bundle(path, draft, limit, [&](uint64_t done) { report({.done = done}); });
  std::vector<ListedImage> images = list_images(bundle);
  for (ListedImage& image : images) {
    if (!name.empty()) image.name = name;
    if (image.name.empty()) image.name = name_from_file(path);
    const std::string& id = image.digests.back();
    const std::string folder = join_path(draft, id);
    if (store.holds(id) || path_exists(folder)) continue;
    unpack_image(bundle, image, folder, limit, report);
  }
  // The images are added only now, so that a bundle with one bad image adds none.
  Strings references;
  for (const ListedImage& image : images) {
    const std::string& id = image.digests.back();
    const ImageReference reference = store.add(join_path(draft, id), id, image.name, image.digests);
    if (!contains(references, reference.text())) references.push_back(reference.text());
  }
  return references;
}

}  // namespace

Strings import_images(const ImageStore& store, const std::string& path, const std::string& name,
                      const Report& report) try {
  const ClaimedFolder draft = store.begin_draft();
  try {
    Strings references = import_in(draft.path, store, path, name, report);
    remove_tree(draft.path);
    return references;
  } catch (const std::exception&) {
    remove_tree(draft.path);
    throw;
  }
} catch (const SystemError& error) {
  if (!is_out_of_room(error)) throw;
  throw Refusal("there is no room for the image",
                "free some, or set XDG_DATA_HOME to a folder on another disk");
}

}  // namespace cordon
