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

// Returns whether the entry's object is a file with exactly this content.
bool is_named_by(const IndexedFile& entry, std::string_view content) {
  const std::string blob = concat("blob ", content.size(), std::string(1, '\0'), content);
  const bool is_sha256 = entry.object.size() == 32;
#ifdef __APPLE__
  const Digest name = Hasher(is_sha256 ? Hasher::kSha256 : Hasher::kSha1).add(blob).finish();
  return entry.object == std::string_view(name.data(), entry.object.size());
#else
  // This is libmd, because linking OpenSSL would slow the start of every run.
  std::array<char, SHA256_DIGEST_STRING_LENGTH> name{};
  const auto digest = is_sha256 ? SHA256Data : SHA1Data;
  digest(reinterpret_cast<const uint8_t*>(blob.data()), blob.size(), name.data());
  return hex(entry.object) == name.data();
#endif
}

}  // namespace

std::vector<IndexedFile> tracked_files(const Checkout& checkout, const Strings& paths) {
  IndexPaths wanted;
  for (const auto& path : paths) {
    if (is_within(path, checkout.tree)) wanted.insert(rebase_path(path, checkout.tree, ""));
  }
  auto files = wanted.empty() ? std::vector<IndexedFile>() : indexed_files(checkout, wanted);
  for (IndexedFile& file : files) file.path = join_path(checkout.tree, file.path);
  return files;
}

bool is_as_indexed(const Checkout& checkout, const std::string& path, mode_t mode,
                   std::string_view content) try {
  const mode_t compared = S_ISLNK(mode) ? S_IFMT : S_IFMT | S_IXUSR;
  return std::ranges::any_of(tracked_files(checkout, {path}), [&](const IndexedFile& file) {
    return ((file.mode ^ mode) & compared) == 0 && is_named_by(file, content);
  });
} catch (const Refusal&) {
  return false;  // a damaged index vouches for nothing
}

bool names_content(const IndexedFile& entry, std::string content) {
  if (is_named_by(entry, content)) return true;
  return std::erase(content, '\r') > 0 && is_named_by(entry, content);
}

bool must_stay_as_tracked(const Checkout& checkout, const std::string& path,
                          bool withholds_values) {
  const auto entries = tracked_files(checkout, {path});
  if (entries.empty() || !withholds_values) return !entries.empty();
  const auto content = read_if_regular(path);
  return content && names_content(entries.front(), *content);
}

}  // namespace cordon
