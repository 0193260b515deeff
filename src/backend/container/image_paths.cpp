#include "backend/container/image_paths.hpp"

#include <ctime>

#include "base/digest.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

// For each path, a cache file has TreePath's `via` and `real` and then this word, each with a NUL.
constexpr std::string_view kEndOfEntry = "end";

}  // namespace

ResolvedPathsCache::ResolvedPathsCache(const std::string& folder, const std::string& image_id,
                                       Targets paths)
    : paths_(std::move(paths)) {
  std::string key = image_id;
  for (const auto& path : paths_) key.append(1, '\0').append(path);
  file_ = join_path(folder, sha256_hex(key));
}

std::optional<ResolvedPaths> ResolvedPathsCache::read() const {
  const std::string text = read_if_regular(file_).value_or("");
  ResolvedPaths resolved;
  Strings places;
  auto path = paths_.begin();
  for (const auto word : split(text, '\0')) {
    if (word.starts_with('/')) {
      places.emplace_back(word);
      continue;
    }
    if (word != kEndOfEntry || places.empty() || path == paths_.end()) return {};
    resolved[*path++] = {.real = places.back(), .via = {places.begin(), places.end() - 1}};
    places.clear();
  }
  return path == paths_.end() ? std::optional(std::move(resolved)) : std::nullopt;
}

void ResolvedPathsCache::write(const ResolvedPaths& resolved) const {
  std::string text;
  const auto add = [&](std::string_view word) { text.append(word).append(1, '\0'); };
  for (const auto& [path, tree_path] : resolved) {
    std::for_each(tree_path.via.begin(), tree_path.via.end(), add);
    add(tree_path.real);
    add(kEndOfEntry);
  }
  AtomicFile(file_).commit(text);
  // Old entries are removed, because a CI runner has new paths in each job.
  constexpr time_t kWeek = time_t{7} * 24 * 3600;
  const std::string folder(parent_path(file_));
  for (const auto& name : list_folder(folder)) {
    const std::string path = join_path(folder, name);
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && status.st_mtime < std::time(nullptr) - kWeek)
      unlink(path.c_str());
  }
}

}  // namespace cordon
