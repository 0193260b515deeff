#pragma once

#include <ctime>
#include <string>

#include "base/fd.hpp"
#include "host/caller.hpp"
#include "image/reference.hpp"
#include "image/settings.hpp"

namespace cordon {

struct StoredLayer {
  std::string key;     // its folder's name
  std::string digest;  // the digits of its tar's
  uint64_t size = 0;   // of that tar
};

// An image cannot be removed while this object lives.
struct StoredImage {
  std::string id;  // the digits of its configuration's digest
  Fd lock;
  ImageSettings settings;
  // The bottom one is first. A flat image has none: its files are one tree that it does not share.
  std::optional<std::vector<StoredLayer>> layers;
  Strings trees;  // the folders to stack, the top one first
};

struct ListedReference {
  std::string reference;
  Strings tags;  // as NAME:TAG
  uint64_t size;
  time_t added;
};

// Reads one user's images, in the format that cordon-image(1) describes. An image appears by one
// rename, after all of it is on the disk. image/draft.hpp has all that changes the store.
class ImageStore {
 public:
  explicit ImageStore(const Caller& caller);

  // Takes a pinned reference, NAME:TAG, or a NAME that is tagged "latest" or that only one image
  // has. Returns nothing if the store has no such image.
  std::optional<ImageReference> find(const std::string& text) const;
  // These refuse an image that is absent.
  ImageReference pin(const std::string& text) const;
  StoredImage open(const ImageReference& reference) const;
  std::optional<StoredImage> open_id(const std::string& id) const;

  std::vector<ListedReference> list() const;
  // Returns the digits of the configuration's digest, or "" if the digest leads nowhere.
  std::string id_for(const std::string& digest) const;
  bool holds(const std::string& id) const;
  // Returns whether the digest pins another image that the store holds.
  bool is_taken(const std::string& digest, const std::string& id) const;
  Strings ids() const;
  Strings references_of(const std::string& id) const;
  std::optional<std::vector<StoredLayer>> layers_of(const std::string& id) const;
  // Maps each tag, as NAME:TAG, to its reference.
  std::map<std::string, ImageReference> tags() const;

  const std::string& path() const { return path_; }
  std::string image_folder(const std::string& id) const;
  std::string layer_folder(const std::string& key) const;
  std::string tag_link(std::string short_text) const;

 private:
  std::optional<ImageReference> only_one_named(const std::string& name) const;
  uint64_t size_of(const std::string& id) const;

  std::string path_;
};

// The text of an image's file "layers".
std::string layers_text(const std::vector<StoredLayer>& layers);

}  // namespace cordon
