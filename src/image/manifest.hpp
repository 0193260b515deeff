#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"
#include "image/bundle.hpp"
#include "image/reference.hpp"

namespace cordon {

#ifdef __aarch64__
inline constexpr std::string_view kImageArchitecture = "arm64";
#else
inline constexpr std::string_view kImageArchitecture = "amd64";
#endif

struct ListedLayer {
  std::string member;    // its name in the bundle
  std::string stored;    // the digits of its digest as it is stored; docker save gives none
  std::string unpacked;  // and once it is decompressed
};

// This describes an image of a bundle. Its manifests and configuration match their digests.
struct ListedImage {
  ImageName name;   // empty if the bundle gives none
  Strings digests;  // digits: the one that pins it first, and its configuration's last
  std::string config;
  std::string settings;  // JSON, for read_image_settings
  std::vector<ListedLayer> layers;
};

// Lists this machine's images in an OCI layout, a docker save archive or a skopeo dir: folder.
std::vector<ListedImage> list_images(const ImageFiles& files);

}  // namespace cordon
