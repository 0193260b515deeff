#include "host/git.hpp"

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "host/settings.hpp"

namespace cordon {
namespace {

std::string first_line(const std::string& path) {
  const std::string text = read_if_regular(path).value_or("");
  return std::string(
      trim(std::string_view(text).substr(0, std::min<size_t>(text.find('\n'), 4096))));
}

bool is_git_folder(Resolver& resolver, const std::string& folder) {
  return resolver.resolve(folder, "HEAD").exists() && resolver.resolve(folder, "objects").exists();
}

// The working tree that a submodule's git folder names.
std::string tree_of(Resolver& resolver, const std::string& folder) {
  const Strings trees =
      setting_values(read_if_regular(join_path(folder, "config")).value_or(""), "core", "worktree");
  return trees.empty() || trees.back().size() > 4096 ? ""
                                                     : resolver.resolve(folder, trees.back()).real;
}

size_t hash_size(std::string_view config) {
  return contains(setting_values(config, "extensions", "objectformat"), "sha256") ? 32 : 20;
}

// As git reads "~/" and "~NAME/".
std::string with_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const Caller caller = current_caller();
  const std::string name = path.substr(1, path.find('/') - 1);
  std::string home = name.empty() ? caller.home : name == caller.name ? caller.account_home : "";
  for (const auto line : split(caller.passwd, '\n')) {
    if (!home.empty() || !line.starts_with(name + ":")) continue;
    const std::string_view before_shell = line.substr(0, line.rfind(':'));
    home = before_shell.substr(before_shell.rfind(':') + 1);
  }
  return home.empty() ? path : home + path.substr(name.size() + 1);
}

// Where a tree's .git leads, if anywhere.
const HostPath* git_folder_named_by(Resolver& resolver, const std::string& tree) {
  const HostPath& entry = resolver.resolve(tree, ".git");
  if (!entry.is_file()) return &entry;
  const std::string line = first_line(entry.real);
  if (!line.starts_with("gitdir: ")) return nullptr;
  return &resolver.resolve(tree, line.substr(line.find(' ') + 1));
}

// Other checkouts often lie side by side in a workspace.
Strings checkouts_in(const std::string& workspace) {
  if (access(workspace.c_str(), R_OK | X_OK) < 0) {
    throw Refusal(concat("cannot look into the workspace: ", error_text(errno)),
                  concat("run: chmod u+rx ", shell_quote(workspace)));
  }
  Strings names = list_folder(workspace);
  std::erase_if(names, [&](const std::string& name) {
    return name == ".git" ||
           !(path_exists(concat(workspace, "/", name, "/.git")) || errno == EACCES);
  });
  return names;
}

class Inspector {
 public:
  Inspector(Resolver& resolver, const std::string& workspace)
      : resolver_(resolver), workspace_(workspace), bounds_{workspace} {}

  GitFacts inspect() && {
    add_tree(workspace_);
    // The workspace may be a folder of a repository, with submodules in it.
    const auto top = find_working_tree(resolver_, workspace_);
    if (top && *top != workspace_) add_index(*top);
    // A warm sandbox outlasts new files in the workspace, unless they change this answer.
    for (const auto& name : observed([folder = workspace_] { return checkouts_in(folder); })) {
      const std::string& tree = resolver_.resolve(workspace_, name).real;
      if (!seen_.contains(tree)) facts_.bystanders.push_back(tree);
      add_subtree(tree);
    }
    return std::move(facts_);
  }

 private:
  bool in_bounds(const HostPath& path) const {
    return path.exists() && std::any_of(bounds_.begin(), bounds_.end(), [&](const auto& folder) {
             return is_within(path.real, folder);
           });
  }

  void add_tree(const std::string& tree) {
    const HostPath& entry = resolver_.resolve(tree, ".git");
    // What a closed folder holds is unknown, so the command may not open it.
    if (entry.error == EACCES && tree != workspace_) {
      facts_.controls.push_back(resolver_.nearest_open(entry));
    }
    facts_.links.insert(facts_.links.end(), entry.links.begin(), entry.links.end());
    if (!entry.exists() || !seen_.insert(tree).second) return;
    Strings submodules = setting_values(
        read_if_regular(join_path(tree, ".gitmodules")).value_or(""), "submodule", "path");
    if (entry.is_file() && in_bounds(entry)) facts_.controls.push_back(entry);
    if (const auto folders = git_folders_to_guard(tree)) {
      if (tree == workspace_) bounds_.push_back(folders->common.real);
      if (in_bounds(folders->common)) {
        facts_.folders.push_back(folders->common);
        add_repository(folders->common.real);
        // An earlier command may have emptied .gitmodules, but not this.
        const auto config = read_if_regular(join_path(folders->common.real, "config")).value_or("");
        for (auto& name : subsections(config, "submodule")) submodules.push_back(std::move(name));
        facts_.checkouts.push_back({tree, folders->own.real, hash_size(config)});
      }
    }
    add_index(tree);
    // Those that keep their .git in their own tree are found only by these names.
    for (const auto& path : submodules) {
      if (path.size() < 4096) add_subtree(resolver_.resolve(tree, path).real);
    }
  }

  // One in the workspace need not point back: to guard it grants nothing.
  std::optional<GitFolders> git_folders_to_guard(const std::string& tree) {
    if (auto folders = find_git_folders(resolver_, tree)) return folders;
    const HostPath* own = git_folder_named_by(resolver_, tree);
    if (!own || !is_within(own->real, workspace_) || is_within(tree, own->real))
      return std::nullopt;
    const HostPath& head = resolver_.resolve(own->real, "HEAD");
    if (!head.exists()) {
      facts_.links.insert(facts_.links.end(), own->links.begin(), own->links.end());
      facts_.absent_controls.push_back(head.real);
      return std::nullopt;
    }
    const std::string named = first_line(join_path(own->real, "commondir"));
    const HostPath& common = named.empty() ? *own : resolver_.resolve(own->real, named);
    const bool holds_it =
        is_within(own->real, common.real) && is_git_folder(resolver_, common.real);
    return GitFolders{*own, holds_it && in_bounds(common) ? common : *own};
  }

  // The host's git follows a .git that nothing points back to, as in a worktree that was moved. To
  // read that index grants nothing.
  void add_index(const std::string& tree) {
    const HostPath* own = git_folder_named_by(resolver_, tree);
    if (!own || !own->is_folder()) return;
    const std::string named = first_line(join_path(own->real, "commondir"));
    const HostPath& common = named.empty() ? *own : resolver_.resolve(own->real, named);
    const auto config = read_if_regular(join_path(common.real, "config")).value_or("");
    for (const auto& path : indexed_submodules({tree, own->real, hash_size(config)})) {
      add_indexed(resolver_.resolve(tree, path));
    }
  }

  void add_subtree(const std::string& tree) {
    if (is_within(tree, workspace_)) add_tree(tree);
  }

  // The host's git would obey a repository that the command made where one is not checked out.
  void add_indexed(const HostPath& tree) {
    facts_.links.insert(facts_.links.end(), tree.links.begin(), tree.links.end());
    if (!tree.links.empty() || !is_within(tree.real, workspace_)) return;
    add_tree(tree.real);
    const HostPath& entry = resolver_.resolve(tree.real, ".git");
    if (entry.exists() || entry.error == EACCES) return;
    if (tree.is_folder() && list_folder(tree.real).empty()) {
      facts_.controls.push_back(tree);
    } else {
      facts_.absent_controls.push_back(entry.real);
    }
  }

  void add_repository(const std::string& folder) {
    if (!seen_.insert(folder).second) return;
    add_config(folder, "config");
    add_control(folder, "hooks");
    add_checkout(folder);
    for (const auto& name : list_folder(join_path(folder, "worktrees"))) {
      const HostPath& checkout = resolver_.resolve(folder, "worktrees/" + name);
      if (!in_bounds(checkout) || !checkout.is_folder()) continue;
      add_control(checkout.real, "gitdir");
      add_checkout(checkout.real);
    }
  }

  void add_checkout(const std::string& folder) {
    add_config(folder, "config.worktree");
    add_control(folder, "commondir");
    add_modules(resolver_.resolve(folder, "modules"));
  }

  void add_modules(const HostPath& folder) {
    if (!folder.is_folder() || !folder.links.empty()) return;
    if (is_git_folder(resolver_, folder.real)) {
      add_repository(folder.real);
      return add_subtree(tree_of(resolver_, folder.real));
    }
    for (const auto& name : list_folder(folder.real)) {
      add_modules(resolver_.resolve(folder.real, name));
    }
  }

  const HostPath* add_control(std::string_view folder, std::string_view name) {
    const HostPath& path = resolver_.resolve(folder, name);
    if (!path.exists())
      facts_.links.insert(facts_.links.end(), path.links.begin(), path.links.end());
    if (path.error == ENOENT) facts_.absent_controls.push_back(path.real);
    if (!in_bounds(path) || !seen_.insert(path.real).second) return nullptr;
    facts_.controls.push_back(path);
    return &path;
  }

  void add_config(std::string_view folder, std::string_view name, int depth = 0) {
    constexpr int kDeepestInclude = 10;  // git's own limit
    const HostPath* file = add_control(folder, name);
    if (!file || !file->is_file()) return;
    const auto text = read_if_regular(file->real);
    std::string cleaned = without_credentials(text.value_or(""));
    if (cleaned != text) facts_.cleaned[file->real] = std::move(cleaned);
    if (depth == kDeepestInclude) return;
    for (const auto& included : setting_values(text.value_or(""), "include", "path")) {
      if (included.size() >= 4096) continue;
      const HostPath& path = resolver_.resolve(parent_path(file->real), with_home(included));
      if (in_bounds(path) && !path.is_file()) {
        throw Refusal(
            concat(quote(file->real), " includes ", quote(path.real), ", which is no file"),
            "remove it: git would hang or fail on it");
      }
      if (path.is_file() || is_within(path.real, workspace_)) {
        add_config(parent_path(file->real), with_home(included), depth + 1);
      }
    }
  }

  Resolver& resolver_;
  const std::string& workspace_;
  Strings bounds_;  // nothing outside these is looked at
  std::set<std::string> seen_;
  GitFacts facts_;
};

}  // namespace

std::optional<std::string> find_working_tree(Resolver& resolver, std::string folder) {
  for (; folder != "/"; folder = std::string(parent_path(folder))) {
    const HostPath& entry = resolver.resolve(folder, ".git");
    // Anyone can make /tmp/.git; that must not widen other people's workspaces.
    const bool shared = (resolver.resolve(folder).mode & S_ISVTX) != 0;
    if (!shared && (entry.is_file() || resolver.resolve(entry.real, "HEAD").exists()))
      return folder;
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
  const std::string back = first_line(join_path(own->real, "gitdir"));
  const std::string_view worktrees = parent_path(own->real);
  HostPath common = resolver.resolve(std::string(parent_path(worktrees)));
  if (back.empty() || resolver.resolve(own->real, back).real != join_path(tree, ".git") ||
      base_name(worktrees) != "worktrees" || !is_git_folder(resolver, common.real)) {
    return std::nullopt;
  }
  common.links = own->links;
  return GitFolders{*own, std::move(common)};
}

GitFacts inspect_git(Resolver& resolver, const std::string& workspace) {
  return Inspector(resolver, workspace).inspect();
}

std::map<std::string, std::string> git_identity(const Caller& caller,
                                                const std::string& workspace) {
  std::map<std::string, std::string> identity;
  const auto git = find_host_program("git", workspace);
  if (!git) return identity;
  // `git config` only reads: it runs no hook, filter or monitor.
  HostCommand command{
      {*git, "config", "--null", "--get-regexp", "^user\\.(name|email)$"},
      {"HOME=" + caller.home, "XDG_CONFIG_HOME=" + caller.expand("$XDG_CONFIG_HOME")}};
  if (const auto global = caller.variable("GIT_CONFIG_GLOBAL")) {
    command.environment.push_back(concat("GIT_CONFIG_GLOBAL=", *global));
  }
  command.folder = workspace;
  const std::string listing = observed([command] { return Strings{capture(command).out}; })[0];
  for (const auto entry : split(listing, '\0')) {
    if (const size_t newline = entry.find('\n'); newline != std::string_view::npos) {
      identity[std::string(entry.substr(0, newline))] = entry.substr(newline + 1);
    }
  }
  return identity;
}

}  // namespace cordon
