#include "image/snapshot.hpp"

#include "base/file.hpp"
#include "confine/mount_api.hpp"
#include "image/layer.hpp"
#include "image/own_image.hpp"
#include "image/pack.hpp"
#include "image/root_folder.hpp"
#include "image/stack_builder.hpp"

namespace cordon {
namespace {

// A snapshot that would have more layers than Docker loads gets the upper half of them as one.
constexpr size_t kDeepestSnapshot = 120;

// A change of mode or time copies a file of the scaffold into the upper layer.
void add_unedited(const std::string& scaffold, int upper, const std::string& folder,
                  Strings& paths) {
  for (const auto& name : list_folder(scaffold + folder)) {
    const std::string path = concat(folder, "/", name);
    const Fd copy = find_exact(upper, "." + path);
    if (!copy || read_link(scaffold + path)) continue;
    if (S_ISDIR(status_of(copy.get()).st_mode)) {
      add_unedited(scaffold, upper, path, paths);
    } else if (const auto own = read_if_regular(scaffold + path);
               own && own == read_if_regular(descriptor_path(copy.get()))) {
      paths.push_back(path);
    }
  }
}

Strings files_of_cordon(const std::string& root_folder) {
  Strings paths(kFilesOfTheRun.begin(), kFilesOfTheRun.end());
  const Fd upper = open_exact(AT_FDCWD, upper_layer_of(root_folder));
  add_unedited(root_folder + "/scaffold", upper.get(), "", paths);
  return paths;
}

ImageReference save_in(const ImageStore& store, const std::string& root_folder,
                       const ImageName& name, const std::function<void()>& on_read) {
  const StoredImage parent = store.open(image_of_root(root_folder));
  const std::vector<StoredLayer> layers = layers_for(store, parent);
  ImageDraft draft(store);
  draft.require_whiteouts();
  StackBuilder builder(draft);
  const size_t kept = layers.size() < kDeepestSnapshot ? layers.size() : kDeepestSnapshot / 2;
  for (size_t i = 0; i < kept; ++i) builder.add_stored(layers[i]);
  const ByteSource changes =
      pack_tree(upper_layer_of(root_folder), TreeKind::kLayer, files_of_cordon(root_folder));
  if (kept == layers.size()) {
    builder.add_tar(changes);
    on_read();
  } else {
    const std::string merged = draft.path() + "/merged";
    make_folders(merged);
    const Fd tree = open_file(merged, O_RDONLY | O_DIRECTORY);
    const LayerStack beneath = builder.files();
    size_t entries = 0;
    for (size_t i = kept; i < layers.size(); ++i) {
      const ByteSource tar = layer_tar(store.layer_folder(layers[i].key), layers[i].digest);
      apply_layer(tree.get(), beneath, tar, entries);
      while (!tar().empty()) continue;
    }
    apply_layer(tree.get(), beneath, changes, entries);
    while (!changes().empty()) continue;
    on_read();
    builder.add_tar(pack_tree(merged, TreeKind::kLayer));
  }
  return draft.commit(own_image(name, config_of(store, parent, layers), builder.layers()));
}

}  // namespace

ImageReference save_root(const ImageStore& store, const std::string& root_folder,
                         const ImageName& name, const std::function<void()>& on_read) {
  ImageReference reference;
  with_room_in_store([&] { reference = save_in(store, root_folder, name, on_read); });
  return reference;
}

}  // namespace cordon
