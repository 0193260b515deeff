#include "host/resolver.hpp"

#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"

namespace cordon {

bool HostPath::escapes(std::string_view folder) const {
  return !is_within(real, folder) && std::any_of(links.begin(), links.end(), [&](const Link& link) {
    return is_within(link.path, folder);
  });
}

const HostPath& Resolver::resolve(std::string_view folder, std::string_view name) {
  return resolve(name == "." ? std::string(folder) : join_path(folder, name));
}

const HostPath& Resolver::resolve(const std::string& path, int depth) {
  if (const auto found = known_.find(path); found != known_.end()) return found->second;
  HostPath result;
  if (path == "/") {
    result = {.real = "/", .mode = S_IFDIR | 0755};
  } else if (!path.starts_with('/')) {
    result = {.real = path, .error = ENOENT};
  } else {
    result = step(resolve(std::string(parent_path(path)), depth), base_name(path), depth);
  }
  return known_.insert_or_assign(path, std::move(result)).first->second;
}

HostPath Resolver::step(const HostPath& folder, std::string_view name, int depth) {
  constexpr int kMostLinks = 40;
  if (name.empty() || name == ".") return folder;
  HostPath result{
      name == ".." ? std::string(parent_path(folder.real)) : join_path(folder.real, name),
      folder.links, folder.error};
  if (!result.exists()) return result;
  observe(result.real, Aspect::kEntry);
  struct stat status {};
  if (lstat(result.real.c_str(), &status) < 0) {
    result.error = errno;
    expect_absent(result.real);
    return result;
  }
  result.mode = status.st_mode;
  result.device = status.st_dev;
  result.owner = {status.st_uid, status.st_gid};
  if (!S_ISLNK(status.st_mode)) return result;

  const auto target = read_link(result.real);
  if (!target || depth >= kMostLinks || result.links.size() >= kMostLinks) {
    result.error = target ? ELOOP : ENOENT;
    return result;
  }
  HostPath followed = resolve(join_path(folder.real, *target), depth + 1);
  result.links.push_back({result.real, *target});
  followed.links.insert(followed.links.begin(), result.links.begin(), result.links.end());
  if (followed.links.size() > kMostLinks) {
    followed.links.resize(kMostLinks);
    followed.error = ELOOP;
  }
  return followed;
}

}  // namespace cordon
