#include "host/git/blobs.hpp"

#include <sys/stat.h>
#ifdef __APPLE__
#include "base/digest.hpp"
#else
#include <sha1.h>
#include <sha2.h>
#endif

#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

std::vector<IndexedFile> entries_for(const Checkout& checkout, const std::string& path) {
  if (!is_within(path, checkout.tree)) return {};
  return indexed_files(checkout, {rebase_path(path, checkout.tree, "/").substr(1)});
}

}  // namespace

std::string object_name(std::string_view content, size_t hash_size) {
  const std::string blob = concat("blob ", content.size(), std::string(1, '\0'), content);
#ifdef __APPLE__
  const Digest name = Hasher(hash_size == 32 ? Hasher::kSha256 : Hasher::kSha1).add(blob).finish();
#else
  // This is libmd, because linking OpenSSL would slow the start of every run.
  std::array<uint8_t, SHA256_DIGEST_LENGTH> name{};
  const auto* bytes = reinterpret_cast<const uint8_t*>(blob.data());
  if (hash_size == 32) {
    SHA2_CTX hash;
    SHA256Init(&hash);
    SHA256Update(&hash, bytes, blob.size());
    SHA256Final(name.data(), &hash);
  } else {
    SHA1_CTX hash;
    SHA1Init(&hash);
    SHA1Update(&hash, bytes, blob.size());
    SHA1Final(name.data(), &hash);
  }
#endif
  return {reinterpret_cast<const char*>(name.data()), hash_size};
}

bool is_as_indexed(const Checkout& checkout, const std::string& path, mode_t mode,
                   std::string_view content) try {
  const mode_t compared = S_ISLNK(mode) ? S_IFMT : S_IFMT | S_IXUSR;
  return std::ranges::any_of(entries_for(checkout, path), [&](const IndexedFile& file) {
    return ((file.mode ^ mode) & compared) == 0 &&
           file.object == object_name(content, checkout.hash_size);
  });
} catch (const Refusal&) {
  return false;  // a damaged index vouches for nothing
}

bool names_content(const IndexedFile& entry, std::string content) {
  if (entry.object == object_name(content, entry.object.size())) return true;
  return std::erase(content, '\r') > 0 && entry.object == object_name(content, entry.object.size());
}

bool must_stay_as_tracked(const Checkout& checkout, const std::string& path,
                          bool withholds_values) {
  const auto entries = entries_for(checkout, path);
  if (entries.empty() || !withholds_values) return !entries.empty();
  const auto content = read_if_regular(path);
  return content && names_content(entries.front(), *content);
}

}  // namespace cordon
