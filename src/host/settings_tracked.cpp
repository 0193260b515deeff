#include "base/file.hpp"
#include "base/path.hpp"
#include "host/git_blobs.hpp"
#include "host/git_layout.hpp"
#include "host/settings_site.hpp"

namespace cordon {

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
