#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

// The rules, for every backend, on where an image's symlinks may take a sandbox's mounts.
namespace cordon {

using Targets = std::set<std::string, std::less<>>;
// Where each outermost target ends up, if its path passes through a symlink of the image's.
using Redirects = std::map<std::string, std::string, std::less<>>;

// "/usr" for "/usr/lib".
std::string_view top_of(std::string_view path);
// Whether the image's symlinks apply to `target`: it is not in another target, /dev, /proc or /sys.
bool lies_in_image(std::string_view target, const Targets& targets);
// Where `path` is once the outermost targets have moved.
std::string redirected(const Redirects& redirects, const Targets& targets, const std::string& path);

void check_not_root(std::string_view target);
// `not_private` are the targets that are not private folders.
void check_redirects(const Redirects& redirects, const Targets& targets,
                     const Targets& not_private);
[[noreturn]] void refuse_redirect(std::string_view from, std::string_view to);

}  // namespace cordon
