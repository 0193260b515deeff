#include "image/tree.hpp"

#include "base/error.hpp"
#include "base/path.hpp"
#include "image/layer_stack.hpp"
#include "plan/plan.hpp"

namespace cordon {
namespace {

// Returns the shortest of `targets` that holds `path`, or else `path`.
std::string_view outermost(std::string_view path, const Targets& targets) {
  for (size_t end = path.find('/', 1); end != std::string_view::npos;
       end = path.find('/', end + 1)) {
    if (targets.contains(path.substr(0, end))) return path.substr(0, end);
  }
  return path;
}

}  // namespace

TreePath resolve_in_tree(int root, std::string_view path) {
  return LayerStack(root, LayerStack()).resolve(path);
}

std::string_view top_of(std::string_view path) { return path.substr(0, path.find('/', 1)); }

bool is_in_another(std::string_view target, const Targets& targets) {
  return outermost(target, targets) != target;
}

bool lies_in_image(std::string_view target, const Targets& targets) {
  return !is_kernel_path(target) && !is_in_another(target, targets);
}

void check_not_root(std::string_view target) {
  if (target == "/") {
    throw Refusal("a grant at / would cover the image", "grant the folders that you need");
  }
}

std::string redirected(const Redirects& redirects, const Targets& targets,
                       const std::string& path) {
  const auto found = redirects.find(outermost(path, targets));
  return found == redirects.end() ? path : rebase_path(path, found->first, found->second);
}

void refuse_redirect(std::string_view from, std::string_view to) {
  throw Refusal(concat("the image's ", quote(from), " leads to ", quote(to),
                       ", where the sandbox has something else"),
                "use an image without that symlink, or grant at another path");
}

// A mount that a symlink sends into a grant would cover the host's files, or make its mount point
// among them. So a redirect may put one target inside another only if that is a private folder.
void check_redirects(const Redirects& redirects, const Targets& targets,
                     const Targets& not_private) {
  for (const auto& [from, to] : redirects) {
    if (to == "/" || is_kernel_path(to)) refuse_redirect(from, to);
  }
  std::map<std::string, Strings, std::less<>> arrivals;
  for (const auto& target : targets)
    arrivals[redirected(redirects, targets, target)].push_back(target);
  for (const auto& target : targets) {
    const std::string place = redirected(redirects, targets, target);
    const auto own_redirect = redirects.find(outermost(target, targets));
    const bool shares_place = own_redirect != redirects.end() && arrivals[place].size() > 1;
    std::string_view around = shares_place ? place : parent_path(place);
    while (around.size() > 1 && !arrivals.contains(around)) around = parent_path(around);
    if (around.size() <= 1) continue;
    for (const auto& holder : arrivals.find(around)->second) {
      const auto holders_redirect = redirects.find(outermost(holder, targets));
      if (holders_redirect == own_redirect || !not_private.contains(holder)) continue;
      const auto& [from, to] = *(own_redirect != redirects.end() ? own_redirect : holders_redirect);
      refuse_redirect(from, to);
    }
  }
}

}  // namespace cordon
