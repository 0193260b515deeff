#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon {

struct TreePath {
  std::string real;  // absolute within the tree, and free of symlinks
  bool exists = true;
  // Each symlink that was followed, and each folder that was left by "..". Every other folder that
  // was passed lies above one of these or above `real`.
  std::vector<std::string> via;
};

// Follows `path` as a process whose root is the folder `root` would, so no symlink or ".." leads
// out of it. A missing path resolves to where it would be.
TreePath resolve_in_tree(int root, std::string_view path);

// The form of a resolved path that the *at calls take.
inline std::string from_root(std::string_view real) { return "." + std::string(real); }

}  // namespace cordon
