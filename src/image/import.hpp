#pragma once

#include <functional>
#include <string>

#include "image/store.hpp"

namespace cordon {

struct ImportProgress {
  enum Step { kReading, kFetching, kUnpacking } step;
  std::string_view name;
  size_t layer, layers;  // from 1; 0 for an archive or a download as a whole
  uint64_t done, size;   // bytes, as they are stored; the size is 0 if it is not known
};
// It is called often. If it throws, the work ends and nothing is left of it.
using ProgressReport = std::function<void(const ImportProgress&)>;

// Imports each image at `path` that is for this machine, or the root file system there, and returns
// their pinned references. `name`, unless empty, replaces the names that they come with.
Strings import_images(const ImageStore& store, const std::string& path, const ImageName& name,
                      const ProgressReport& report);

struct PullRequest {
  std::string reference;
  bool plain_http = false;
  std::string skopeo;  // the program's path
};
ImageReference pull_image(const ImageStore& store, const PullRequest& request,
                          const ProgressReport& report);

}  // namespace cordon
