#include "host/git/layout.hpp"

#include <climits>

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/git/config.hpp"

namespace cordon {
namespace {

// Git takes all of the file but its line ends, so a name may have a newline or a space in it.
std::string path_in(const std::string& file) {
  std::string text = read_if_regular(file).value_or("");
  text.resize(std::min(text.find_last_not_of("\r\n") + 1, text.find('\0')));
  return text.size() < PATH_MAX + 8 ? text : "";
}

GitConfig config_of(const std::string& folder, const char* name = "config") {
  return parse_git_config(read_if_regular(join_path(folder, name)).value_or(""));
}

}  // namespace

bool is_git_folder(Resolver& resolver, const std::string& folder) {
  return resolver.resolve(folder, "HEAD").exists() && resolver.resolve(folder, "objects").exists();
}

std::string tree_of(Resolver& resolver, const std::string& folder) {
  // A sparse checkout moves the setting to the second file.
  Strings trees = config_of(folder).values("core", "worktree");
  if (trees.empty()) trees = config_of(folder, "config.worktree").values("core", "worktree");
  if (trees.empty() || trees.back().size() > PATH_MAX) return "";
  return resolver.resolve(folder, trees.back()).real;
}

const HostPath* git_folder_named_by(Resolver& resolver, const std::string& tree) {
  const HostPath& entry = resolver.resolve(tree, ".git");
  if (!entry.is_file()) return &entry;
  const std::string line = path_in(entry.real);
  if (!line.starts_with("gitdir: ")) return nullptr;
  return &resolver.resolve(tree, line.substr(line.find(' ') + 1));
}

const HostPath& common_folder_of(Resolver& resolver, const HostPath& own) {
  const std::string named = path_in(join_path(own.real, "commondir"));
  return named.empty() ? own : resolver.resolve(own.real, named);
}

Checkout checkout_of(Resolver& resolver, const std::string& tree, const HostPath& own) {
  const GitConfig config = config_of(common_folder_of(resolver, own).real);
  const bool is_long = contains(config.values("extensions", "objectformat"), "sha256");
  return {tree, own.real, is_long ? 32U : 20U};
}

std::optional<Checkout> checkout_at(Resolver& resolver, const std::string& tree) {
  const HostPath* own = git_folder_named_by(resolver, tree);
  if (!own || !own->is_folder()) return std::nullopt;
  return checkout_of(resolver, tree, *own);
}

bool is_working_tree(Resolver& resolver, const std::string& folder) {
  const HostPath& entry = resolver.resolve(folder, ".git");
  return entry.is_file() || resolver.resolve(entry.real, "HEAD").exists();
}

std::optional<std::string> find_working_tree(Resolver& resolver, std::string folder) {
  for (; folder != "/"; folder = std::string(parent_path(folder))) {
    // Anyone can make /tmp/.git; that must not widen other people's workspaces.
    const bool is_shared = (resolver.resolve(folder).mode & S_ISVTX) != 0;
    if (!is_shared && is_working_tree(resolver, folder)) return folder;
  }
  return std::nullopt;
}

std::optional<GitFolders> find_git_folders(Resolver& resolver, const std::string& tree) {
  const HostPath* own = git_folder_named_by(resolver, tree);
  if (!own || !own->is_folder()) return std::nullopt;
  if (is_within(own->real, tree) && own->real != tree) return GitFolders{*own, *own};
  if (is_within(tree, own->real)) return std::nullopt;

  if (is_git_folder(resolver, own->real) && tree_of(resolver, own->real) == tree) {
    return GitFolders{*own, *own};
  }
  const std::string back = path_in(join_path(own->real, "gitdir"));
  const std::string_view worktrees = parent_path(own->real);
  HostPath common = resolver.resolve(std::string(parent_path(worktrees)));
  if (back.empty() || resolver.resolve(own->real, back).real != join_path(tree, ".git") ||
      base_name(worktrees) != "worktrees" || !is_git_folder(resolver, common.real)) {
    return std::nullopt;
  }
  common.links = own->links;
  return GitFolders{*own, std::move(common)};
}

}  // namespace cordon
