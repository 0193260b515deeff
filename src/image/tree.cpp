#include "image/tree.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {

TreePath resolve_in_tree(int root, std::string_view path) {
  constexpr int kMostLinks = 40;
  Strings left;  // the next part is at the back
  const auto push = [&](std::string_view more) {
    const auto parts = split(more, '/');
    left.insert(left.end(), parts.rbegin(), parts.rend());
  };
  push(path);
  TreePath found{"/"};
  for (int links = 0; !left.empty();) {
    const std::string part = std::move(left.back());
    left.pop_back();
    if (part == ".") continue;
    std::string next =
        part == ".." ? std::string(parent_path(found.real)) : join_path(found.real, part);
    if (const auto target = read_link(from_root(next), root)) {
      if (++links > kMostLinks) throw SystemError(concat("follow ", quote(path)), ELOOP);
      if (target->starts_with('/')) found.real = "/";
      push(*target);
      continue;
    }
    found.exists = errno == EINVAL;
    if (!found.exists && errno != ENOENT && errno != ENOTDIR) throw_errno("follow", path);
    found.real = std::move(next);
  }
  return found;
}

}  // namespace cordon
