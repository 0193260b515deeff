#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

// The rules, for every backend, on where an image's symlinks may take a sandbox's mounts.
namespace cordon {

using Targets = std::set<std::string, std::less<>>;
// Where the symlinks lead, for each outermost target that has one on its way.
using Redirects = std::map<std::string, std::string, std::less<>>;

// "/usr" for "/usr/lib".
std::string_view top_of(std::string_view path);
bool is_the_kernels(std::string_view path);
// Whether the image says where `target` is: no other target holds it, nor a folder of the kernel's.
bool lies_in_image(std::string_view target, const Targets& targets);
// Where `path` is once the outermost targets have moved.
std::string after(const Redirects& redirects, const Targets& targets, const std::string& path);

void check_not_root(std::string_view target);
// `filled` are the targets that are not private folders.
void check_redirects(const Redirects& redirects, const Targets& targets, const Targets& filled);
[[noreturn]] void refuse_redirect(std::string_view from, std::string_view to);

}  // namespace cordon
