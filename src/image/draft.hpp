#pragma once

#include "base/scratch.hpp"
#include "image/store.hpp"

// Everything that changes the store. Each change is one rename under the store's lock, and a
// process that is killed leaves only a draft, which the next change clears away.
namespace cordon {

struct NewImage {
  std::string id;
  ImageName name;
  Strings digests;     // the digits of each that is to lead to it; the first pins it
  std::string config;  // its whole configuration
  std::string settings;
  // Without them the image is flat, and its files are in the draft's flat_tree().
  std::optional<std::vector<StoredLayer>> layers;
};

// A private folder of the store, where new layers and images wait until they are whole.
class ImageDraft {
 public:
  explicit ImageDraft(const ImageStore& store);
  ~ImageDraft();
  ImageDraft(const ImageDraft&) = delete;
  ImageDraft& operator=(const ImageDraft&) = delete;

  const ImageStore& store() const { return store_; }
  const std::string& path() const { return folder_.path; }
  std::string flat_tree(const std::string& id) const;
  // An overlay or NFS cannot, so a store there keeps its images flat.
  bool can_hold_whiteouts() const;
  void require_whiteouts() const;

  // Returns the size of the layer's tar, if the store or this draft has the layer. It then stays
  // for as long as this draft does.
  std::optional<uint64_t> hold_layer(const std::string& key) const;
  // Takes a finished layer from a folder in this draft.
  void add_layer(const std::string& folder, const StoredLayer& layer) const;
  std::string layer_folder(const std::string& key) const;

  // Puts the image and its layers in the store, unless it is there, and gives it its name. Returns
  // the first of its digests that pins no other image.
  ImageReference commit(NewImage image);
  // Makes a flat image one of these layers, which hold the same files.
  void commit_layers_of(const std::string& id, const std::vector<StoredLayer>& layers);

 private:
  std::string own_layer(const std::string& key) const;
  void move_layers(const std::vector<StoredLayer>& layers) const;

  const ImageStore& store_;
  ClaimedFolder folder_;
  mutable bool may_leave_unused_ = false;  // it holds layers that no image of its own has
};

// These take what ImageStore::find() does.
ImageReference tag_image(const ImageStore& store, const std::string& text, const ImageName& name);
// Given a tag of an image that has others, it removes only that tag.
void remove_image(const ImageStore& store, const std::string& text);

// Calls `work`, and turns a full disk into a refusal.
void with_room_in_store(const std::function<void()>& work);
bool is_out_of_room(const SystemError& error);

}  // namespace cordon
