#include "image/reference.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {

std::string ImageReference::digest() const { return concat(kDigestPrefix, hex); }
std::string ImageReference::text() const { return concat(name, "@", digest()); }

std::string_view digest_hex(std::string_view digest) {
  if (!digest.starts_with(kDigestPrefix)) return {};
  digest.remove_prefix(kDigestPrefix.size());
  const bool is_hex = digest.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return is_hex && digest.size() == 64 ? digest : std::string_view();
}

std::string image_name(std::string_view text) {
  const auto is_alphanumeric = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  text = text.substr(0, text.find('@'));
  // A colon before the last slash is a registry's port.
  text = text.substr(0, text.find(':', text.rfind('/') + 1));
  const bool valid =
      !text.empty() && text.size() <= kLongestName && is_alphanumeric(text[0]) &&
      std::all_of(text.begin(), text.end(), [&](char letter) {
        return is_alphanumeric(letter) || contains(std::string_view("._-/:"), letter);
      });
  return valid ? std::string(text) : "";
}

std::string ImageName::short_text() const {
  std::string_view rest = name;
  for (const std::string_view usual : {"docker.io/library/", "docker.io/"}) {
    if (rest.starts_with(usual)) rest.remove_prefix(usual.size());
  }
  return concat(rest, tag.empty() ? "" : ":", tag);
}

ImageName read_image_name(std::string_view text) {
  ImageName read{image_name(text)};
  const std::string_view whole = text.substr(0, text.find('@'));
  if (whole.size() == read.name.size()) return {read.name, whole == text ? "latest" : ""};
  if (read.name.empty()) return {};
  read.tag = whole.substr(read.name.size() + 1);
  const auto fits = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || contains(std::string_view("._-"), letter);
  };
  constexpr size_t kLongestTag = 128;
  const bool valid = !read.tag.empty() && read.tag.size() <= kLongestTag &&
                     std::all_of(read.tag.begin(), read.tag.end(), fits);
  return valid ? read : ImageName();
}

ImageName parse_image_name(std::string_view text) {
  ImageName name = read_image_name(text);
  if (name.name.empty() || contains(text, '@') || name.short_text().size() > kLongestName) {
    throw Refusal(concat(quote(text), " is not an image's name"),
                  "write NAME or NAME:TAG, in at most 255 letters, digits and . _ - /");
  }
  return name;
}

ImageReference parse_image_reference(std::string_view text) {
  const size_t at = text.find('@');
  ImageReference reference{image_name(text)};
  if (at != std::string_view::npos) reference.hex = digest_hex(text.substr(at + 1));
  if (reference.name.empty() || reference.hex.empty()) {
    throw Refusal(concat("the image ", quote(text), " is not pinned by a digest"),
                  "write NAME@sha256:DIGEST, as cordon image list or docker images --digests "
                  "shows it");
  }
  return reference;
}

}  // namespace cordon
