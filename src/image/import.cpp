#include "image/import.hpp"

#include <atomic>

#include "base/digest.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/resolver.hpp"
#include "image/layer.hpp"
#include "image/manifest.hpp"
#include "image/own_image.hpp"
#include "image/pack.hpp"
#include "image/read_ahead.hpp"
#include "image/registry.hpp"
#include "image/stack_builder.hpp"

namespace cordon {
namespace {

using UseTar = std::function<void(const ByteSource&)>;

// Calls `seen` with each block of `source`.
ByteSource watched(ByteSource source, std::function<void(std::string_view)> seen) {
  return [source = std::move(source), seen = std::move(seen)] {
    const std::string_view bytes = source();
    seen(bytes);
    return bytes;
  };
}

// A call that fails on what a layer holds, such as a name that is too long, is the layer's fault.
void blaming_the_image(const std::function<void()>& work) try {
  work();
} catch (const SystemError& error) {
  if (is_out_of_room(error)) throw;
  throw bad_image(error.what());
}

// Unpacks one listed image in a draft.
class ImageUnpacker {
 public:
  ImageUnpacker(const ImageDraft& draft, const ListedImage& image)
      : draft_(draft), image_(image), builder_(draft), stored_(image.layers.size()) {
    if (is_known_) return;
    Strings digests;
    for (const ListedLayer& layer : image.layers) digests.push_back(layer.unpacked);
    is_flat_ = digests.size() > kMostLayers || !draft.can_hold_whiteouts();
    if (!is_flat_) stored_ = builder_.find(digests);
  }

  // Lists the members that unpack() will open.
  Strings wanted_members() const {
    Strings members;
    for (size_t i = 0; i < stored_.size() && !is_known_; ++i) {
      if (!stored_[i]) members.push_back(image_.layers[i].member);
    }
    return members;
  }

  NewImage unpack(const ImageFiles& files, UnpackLimit& limit, const ProgressReport& report) {
    NewImage made{id_, image_.name, image_.digests, image_.config, image_.settings};
    if (is_known_) return made;
    if (is_flat_) make_folders(draft_.flat_tree(id_));
    for (size_t i = 0; i < stored_.size(); ++i) {
      if (const auto& layer = stored_[i]) {
        builder_.add_stored(*layer);
      } else {
        blaming_the_image(
            [&] { unpack_layer(i, files.open(image_.layers[i].member), limit, report); });
      }
    }
    if (!is_flat_) made.layers = builder_.layers();
    return made;
  }

 private:
  // One thread decompresses, while this one writes the files.
  void unpack_layer(size_t index, const ImageFiles::Member& member, UnpackLimit& limit,
                    const ProgressReport& report) {
    const ListedLayer& layer = image_.layers[index];
    const bool has_two_digests = !layer.stored.empty() && layer.stored != layer.unpacked;
    std::atomic<uint64_t> done = 0;
    const auto show = [&](std::string_view) {
      report({ImportProgress::kUnpacking, image_.name.name, index + 1, stored_.size(), done,
              member.size});
    };
    show({});
    Hasher stored_hash;
    const ByteSource stored = watched(member.bytes, [&](std::string_view bytes) {
      limit.count_output(bytes.size());
      if (has_two_digests) stored_hash.add(bytes);
      done += bytes.size();
    });
    const auto count = [&](std::string_view bytes) { limit.count_output(bytes.size()); };
    const ByteSource tar = watched(
        layer.stored == layer.unpacked ? stored : read_ahead(watched(decompressed(stored), count)),
        show);
    is_flat_ ? add_to_flat_tree(tar, layer.unpacked) : builder_.add_tar(tar, layer.unpacked);
    while (!stored().empty()) continue;
    if (has_two_digests && stored_hash.finish_hex() != layer.stored) {
      throw wrong_layer_digest(layer.stored);
    }
  }

  void add_to_flat_tree(const ByteSource& tar, const std::string& digest) {
    Hasher hash;
    const ByteSource bytes = watched(tar, [&](std::string_view block) { hash.add(block); });
    const Fd root = open_file(draft_.flat_tree(id_), O_RDONLY | O_DIRECTORY);
    apply_layer(root.get(), LayerStack(), bytes, flat_entries_);
    while (!bytes().empty()) continue;
    if (hash.finish_hex() != digest) throw wrong_layer_digest(digest);
  }

  const ImageDraft& draft_;
  const ListedImage& image_;
  const std::string id_ = image_.digests.back();
  const bool is_known_ = draft_.store().holds(id_) || path_exists(draft_.flat_tree(id_));
  bool is_flat_ = false;
  StackBuilder builder_;
  std::vector<std::optional<StoredLayer>> stored_;
  size_t flat_entries_ = 0;
};

ImageName with_name_from_file(ImageName name, const std::string& path) {
  const std::string whole = normal_path("/" + path);
  const std::string_view file = base_name(whole);
  if (name.name.empty()) name.name = image_name(lowercase(file.substr(0, file.find('.'))));
  if (name.name.empty()) name.name = "image";
  if (name.tag.empty()) name.tag = "latest";
  return name;
}

ImageReference import_root(ImageDraft& draft, const Bundle& bundle, const std::string& path,
                           const ImageName& name, UnpackLimit& limit,
                           const ProgressReport& report) {
  if (bundle.is_folder() &&
      is_within(draft.path(),
                read_link(concat("/proc/self/fd/", open_file(path, O_PATH).get())).value_or("/"))) {
    throw Refusal(concat(quote(path), " holds the image store"), "name a root file system");
  }
  uint64_t done = 0;
  const auto count = [&](std::string_view bytes) {
    if (!bundle.is_folder()) limit.count_output(bytes.size());
    report({ImportProgress::kUnpacking, name.name, 1, 1, done += bytes.size()});
  };
  StackBuilder builder(draft);
  blaming_the_image([&] {
    builder.add_tar(watched(bundle.is_folder() ? pack_tree(path, TreeKind::kRootFileSystem)
                                               : decompressed(bundle.whole_archive()),
                            count));
  });
  return draft.commit(own_image(name, "{}", builder.layers()));
}

Strings import_in(ImageDraft& draft, const std::string& path, const ImageName& name,
                  const ProgressReport& report) {
  UnpackLimit limit;
  const Bundle bundle(path, draft.path(), limit, [&](uint64_t done) {
    report({ImportProgress::kReading, "", 0, 0, done});
  });
  const bool has_images = bundle.has("index.json") || bundle.has("manifest.json");
  if (bundle.looks_like_a_root() || (!has_images && !name.name.empty())) {
    return {
        import_root(draft, bundle, path, with_name_from_file(name, path), limit, report).text()};
  }
  std::vector<NewImage> images;
  for (ListedImage& image : list_images(bundle)) {
    image.name = with_name_from_file(name.name.empty() ? image.name : name, path);
    images.push_back(ImageUnpacker(draft, image).unpack(bundle, limit, report));
  }
  // The images are added only now, so that a bundle with one bad image adds none.
  Strings references;
  for (NewImage& image : images) {
    const std::string reference = draft.commit(std::move(image)).text();
    if (!contains(references, reference)) references.push_back(reference);
  }
  return references;
}

}  // namespace

Strings import_images(const ImageStore& store, const std::string& path, const ImageName& name,
                      const ProgressReport& report) {
  Strings references;
  with_room_in_store([&] {
    ImageDraft draft(store);
    references = import_in(draft, path, name, report);
  });
  return references;
}

ImageReference pull_image(const ImageStore& store, const PullRequest& request,
                          const ProgressReport& report) {
  ImageReference reference;
  with_room_in_store([&] {
    ImageDraft draft(store);
    UnpackLimit limit;
    Registry registry(request, draft.path(), limit, report);
    ListedImage image = list_images(registry).at(0);
    image.name = registry.name();
    ImageUnpacker unpacker(draft, image);
    registry.start_fetching(image, unpacker.wanted_members());
    NewImage unpacked = unpacker.unpack(registry, limit, report);
    registry.finish_fetching();
    reference = draft.commit(std::move(unpacked));
  });
  return reference;
}

}  // namespace cordon
