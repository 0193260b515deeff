#pragma once

#include <map>
#include <set>

#include "base/text.hpp"

// Follows the symlinks in the file tree of an image.
namespace cordon {

struct TreePath {
  std::string real;  // absolute within the tree, and free of symlinks
  bool exists = true;
  // Each symlink that was followed, and each folder that was left by "..". Every other folder that
  // was passed lies above one of these or above `real`.
  Strings via;
};

// Follows `path` as a process whose root is the folder `root` would, so no symlink or ".." leads
// out of it. A missing path resolves to where it would be.
TreePath resolve_in_tree(int root, std::string_view path);

// Returns the form of a resolved path that the *at calls take.
inline std::string from_root(std::string_view real) { return "." + std::string(real); }

// The rest are the rules, for every backend, on where those symlinks may take a sandbox's mounts.

using Targets = std::set<std::string, std::less<>>;
// This maps each outermost target whose path has a symlink of the image's to where it ends up.
using Redirects = std::map<std::string, std::string, std::less<>>;

// Returns "/usr" for "/usr/lib".
std::string_view top_of(std::string_view path);
bool is_in_another(std::string_view target, const Targets& targets);
// Returns whether the image's symlinks apply to `target`: it is not in another target, /dev, /proc
// or /sys.
bool lies_in_image(std::string_view target, const Targets& targets);
// Returns where `path` is once the outermost targets have moved.
std::string redirected(const Redirects& redirects, const Targets& targets, const std::string& path);

void check_not_root(std::string_view target);
// `not_private` are the targets that are not private folders.
void check_redirects(const Redirects& redirects, const Targets& targets,
                     const Targets& not_private);
[[noreturn]] void refuse_redirect(std::string_view from, std::string_view to);

}  // namespace cordon
