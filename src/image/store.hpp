#pragma once

#include <string>

#include "base/scratch.hpp"
#include "host/caller.hpp"
#include "image/reference.hpp"
#include "image/settings.hpp"

namespace cordon {

// An unpacked image cannot be removed while this object lives.
struct StoredImage {
  std::string root;  // its file system
  Fd lock;
  ImageSettings settings;
};

// Holds one user's images, in the format that cordon-image(1) describes. An image appears by one
// rename, after all of it is on the disk, and never changes.
class ImageStore {
 public:
  explicit ImageStore(const Caller& caller);

  // Refuses an image that is absent.
  StoredImage open(const ImageReference& reference) const;
  Strings list() const;
  // Returns the digits of the configuration's digest, or "" if the digest leads nowhere.
  std::string id_for(const std::string& digest) const;
  // Takes a pinned reference, or a name that only one image has.
  void remove(const std::string& reference) const;

  // An import uses the rest. `id` is the digits of the configuration's digest.
  bool holds(const std::string& id) const;
  // Makes a folder to unpack in. What a killed import left is removed first.
  ClaimedFolder begin_draft() const;
  // Makes each of `digests` (their digits) lead to the image, unless it pins another, and returns
  // the first that does. Unless the store holds the image, `draft` becomes it, and has to have
  // "rootfs" and "settings.json".
  ImageReference add(const std::string& draft, const std::string& id, const std::string& name,
                     Strings digests) const;

 private:
  std::string image_folder(const std::string& id) const;
  bool is_taken(const std::string& digest, const std::string& id) const;
  void sweep_drafts() const;
  std::string only_match(const std::string& reference) const;
  Fd lock_store() const;

  std::string path_;
};

}  // namespace cordon
