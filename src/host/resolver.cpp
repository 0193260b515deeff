#include "host/resolver.hpp"

#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "host/folder_reader.hpp"

namespace cordon {

constexpr size_t kLongestKept = 256;

bool HostPath::passes_link_in(std::string_view folder) const {
  return std::ranges::any_of(links, [&](const Link& link) { return is_within(link.path, folder); });
}

bool HostPath::escapes(std::string_view folder) const {
  return !is_within(real, folder) && passes_link_in(folder);
}

const HostPath& Resolver::resolve(std::string_view folder, std::string_view name) {
  return resolve(name == "." ? std::string(folder) : join_path(folder, name));
}

const HostPath& Resolver::resolve(const std::string& path) {
  if (const auto found = known_.find(path); found != known_.end()) return found->second;
  if (!path.starts_with('/')) return known_[path] = {.real = path, .error = ENOENT};
  const std::string parent(parent_path(path));
  auto folder = known_.find(parent);
  if (folder == known_.end()) folder = known_.emplace(parent, walk(look_at("/"), parent)).first;
  return known_.emplace(path, walk(folder->second, base_name(path))).first->second;
}

Strings Resolver::matches(const std::string& pattern) {
  const size_t star = concat(pattern, "/").find("*/");
  if (star == kNotFound) return {pattern};
  Strings found;
  const size_t start = pattern.rfind('/', star) + 1;
  const HostPath& folder = resolve(pattern.substr(0, start - 1));
  for (const auto& name : folder.is_folder() ? list_folder(folder.real) : Strings{}) {
    if (name.ends_with('*') || !name.starts_with(pattern.substr(start, star - start))) continue;
    for (auto& match : matches(concat(pattern.substr(0, start), name, pattern.substr(star + 1))))
      found.push_back(std::move(match));
  }
  std::ranges::sort(found);
  return found;
}

const Strings* Resolver::list(const std::string& path) {
  constexpr size_t kMostNames = 500;
  const HostPath& folder = resolve(path);
  if (!folder.is_folder()) return nullptr;
  const auto [listing, is_new] = listings_.try_emplace(folder.real);
  if (!is_new) return listing->second ? &*listing->second : nullptr;
  observe(folder.real, Aspect::kContent);
  DIR* stream = opendir(folder.real.c_str());
  if (!stream) return nullptr;  // its names may be in reach all the same
  FolderReader reader(stream, folder.real);
  Strings names;
  while (const dirent* entry = reader.next()) {
    if (names.size() == kMostNames) return nullptr;
    names.push_back(lowercase(entry->d_name));
  }
  std::ranges::sort(names);
  return &listing->second.emplace(std::move(names));
}

bool Resolver::is_unlisted(std::string_view path) const {
  const auto listing = listings_.find(parent_path(path));
  const std::string_view name = base_name(path);
  if (listing == listings_.end()) return false;
  const std::optional<Strings>& names = listing->second;
  // Some file systems ignore case, and know more about other alphabets than we do.
  return names && std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; }) &&
         name != ".zfs" && !std::ranges::binary_search(*names, lowercase(name));
}

const HostPath& Resolver::nearest_open(const HostPath& path) {
  const HostPath* found = &path;
  while (found->error == EACCES) found = &resolve(std::string(parent_path(found->real)));
  return *found;
}

HostPath Resolver::look_at(std::string real) {
  if (real == "/") return {.real = "/", .mode = S_IFDIR | 0755};
  const auto found = known_.find(real);
  if (found != known_.end() && found->second.links.empty()) return found->second;
  observe(real, Aspect::kEntry);
  if (is_unlisted(real)) return {std::move(real), {}, ENOENT};
  struct stat status {};
  if (lstat(real.c_str(), &status) == 0) {
    HostPath entry{std::move(real), {}, 0, status.st_mode, {status.st_uid, status.st_gid},
                   status.st_dev};
    // The folders on the way to one path are on the way to many.
    if (entry.is_folder() && entry.real.size() < kLongestKept) known_.emplace(entry.real, entry);
    return entry;
  }
  const int error = errno;
  expect_absent(real);
  return {std::move(real), {}, error};
}

// This does not recurse and keeps little, since the workspace chooses how long a chain of links is.
HostPath Resolver::walk(HostPath at, std::string_view path) {
  constexpr size_t kMostLinks = 40;
  std::vector<Link> links = std::move(at.links);
  std::string left(path);
  for (size_t next = 0; next < left.size();) {
    if (!at.exists()) {
      at.real = normal_path(concat(at.real, "/", std::string_view(left).substr(next)));
      break;
    }
    const size_t end = std::min(left.find('/', next), left.size());
    const std::string_view name = std::string_view(left).substr(next, end - next);
    next = end + 1;
    if (name.empty() || name == ".") continue;
    HostPath entry =
        look_at(name == ".." ? std::string(parent_path(at.real)) : join_path(at.real, name));
    const auto target = S_ISLNK(entry.mode) ? read_link(entry.real) : std::nullopt;
    if (target && links.size() < kMostLinks) {
      links.push_back({entry.real, *target});
      if (target->starts_with('/')) at = look_at("/");
      left = *target + left.substr(end);
      next = 0;
    } else {
      if (S_ISLNK(entry.mode)) entry.error = ELOOP;
      at = std::move(entry);
    }
  }
  at.links = std::move(links);
  return at;
}

}  // namespace cordon
