#pragma once

#include <string>
#include <string_view>

namespace cordon {

inline constexpr std::string_view kDigestPrefix = "sha256:";

// A reference reads NAME@sha256:DIGEST. Only the digest chooses the image.
struct ImageReference {
  std::string name;  // without a tag
  std::string hex;

  std::string digest() const;
  std::string text() const;
};

// Refuses an image that is not pinned.
ImageReference parse_image_reference(std::string_view text);
// Drops a tag or a digest. Returns "" if what is left is no valid name.
std::string image_name(std::string_view text);
// Returns the 64 digits of "sha256:...", or "" for any other text.
std::string_view digest_hex(std::string_view digest);

}  // namespace cordon
