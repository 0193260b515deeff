#ifdef __APPLE__
#include "base/digest.hpp"
#else
#include <sha1.h>
#include <sha2.h>
#endif

#include <array>

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/git_layout.hpp"
#include "host/settings_site.hpp"

namespace cordon {
namespace {

// The name that git gives this content, as bytes.
std::string object_name(std::string_view content, size_t hash_size) {
  const std::string blob = concat("blob ", content.size(), std::string_view("", 1), content);
#ifdef __APPLE__
  const Digest name = Hasher(hash_size == 32 ? Hasher::kSha256 : Hasher::kSha1).add(blob).finish();
#else
  // OpenSSL's functions would add to the start of every run.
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

}  // namespace

bool must_stay_as_tracked(Resolver& resolver, const HostPath& file, bool has_secret) {
  const auto tree = find_working_tree(resolver, std::string(parent_path(file.real)));
  const auto git = tree ? find_git_folders(resolver, *tree) : std::nullopt;
  if (!tree || !git) return false;
  const auto config =
      parse_git_config(read_if_regular(join_path(git->common.real, "config")).value_or(""));
  const size_t hash_size =
      contains(config.values("extensions", "objectformat"), "sha256") ? 32 : 20;
  if (indexed_files({*tree, git->own.real, hash_size}, {file.real.substr(tree->size() + 1)})
          .empty())
    return false;
  if (!has_secret) return true;
  // What the index names can be read from the repository anyway.
  const std::string index = read_if_regular(join_path(git->own.real, "index")).value_or("");
  std::string content = read_if_regular(file.real).value_or("");
  if (index.find(object_name(content, hash_size)) != std::string::npos) return true;
  std::erase(content, '\r');
  return index.find(object_name(content, hash_size)) != std::string::npos;
}

}  // namespace cordon
