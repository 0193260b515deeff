#include "workspace/commits/sanitize_after_kill.hpp"

#include "host/git/sanitizer.hpp"
#include "workspace/tree.hpp"

namespace cordon {

void sanitize_after_kill(const std::optional<std::string>& known, const std::string& workspace,
                         const Checkout& checkout, const Strings& paths) {
  Resolver resolver;
  const auto own = find_git_folders(resolver, checkout.tree);
  if (!known || !own || own->own.real != checkout.git_folder)
    throw std::runtime_error("the workspace has moved");
  const auto names = split(*known, '\0');
  const std::set<std::string_view> former(names.begin(), names.end());

  const Caller caller = current_caller();
  GitFacts git = inspect_git(resolver, caller, workspace);
  // The sanitizer leaves alone what these facts have.
  Paths made;
  for (Strings* found : {&git.found_trees, &git.found_bare}) {
    std::erase_if(*found, [&](const std::string& path) {
      if (path.empty() || former.contains(path)) return false;
      made.insert(path_in(workspace, path));
      return true;
    });
  }
  std::erase_if(git.configured, [&](const auto& obeyed) { return is_covered(obeyed.first, made); });
  Paths staged;
  for (const auto& path : paths) staged.insert(path_in(checkout.tree, path));
  GitSanitizer sanitizer(caller, workspace, git);
  for (const auto& tree : made) {
    if (is_covered(tree, staged)) sanitizer.check_tree(tree);
  }
}

}  // namespace cordon
