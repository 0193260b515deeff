#pragma once

#include <string>
#include <string_view>

namespace cordon {

inline constexpr std::string_view kDigestPrefix = "sha256:";
inline constexpr size_t kLongestName = 255;

// A reference reads NAME@sha256:DIGEST. Only the digest chooses the image.
struct ImageReference {
  std::string name;  // without a tag
  std::string hex;

  std::string digest() const;
  std::string text() const;
};

// What people call an image: NAME:TAG. A tag moves to the last image that was given it.
struct ImageName {
  std::string name;
  std::string tag;  // empty: none

  // Is the same for "debian:12" and "docker.io/library/debian:12".
  std::string short_text() const;
};

// The tag is "latest" unless the text has a tag or a digest. The name is "" if it is invalid.
ImageName read_image_name(std::string_view text);
// Refuses an invalid name, and one with a digest.
ImageName parse_image_name(std::string_view text);

// Refuses an image that is not pinned.
ImageReference parse_image_reference(std::string_view text);
// Drops a tag or a digest. Returns "" if what is left is no valid name.
std::string image_name(std::string_view text);
// Returns the 64 digits of "sha256:...", or "" for any other text.
std::string_view digest_hex(std::string_view digest);

}  // namespace cordon
