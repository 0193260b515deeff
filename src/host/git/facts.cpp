#include "host/git/facts.hpp"

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path_set.hpp"
#include "host/git/folder_scan.hpp"
#include "host/git/variables.hpp"
#include "host/settings/rebuild.hpp"

namespace cordon {
namespace {

class Inspector {
 public:
  Inspector(Resolver& resolver, const Caller& caller, const std::string& workspace,
            const std::vector<Grant>& writable)
      : resolver_(resolver),
        caller_(caller),
        workspace_(workspace),
        writable_(writable),
        configured_(resolver, caller),
        bounds_{workspace} {}

  GitFacts inspect() && {
    scan();
    add_tree(workspace_);
    // The workspace may be a folder of a repository, with submodules and hooks in it.
    const auto top = find_working_tree(resolver_, workspace_);
    if (const auto outer = top && *top != workspace_ ? checkout_at(resolver_, *top) : std::nullopt)
      add_checkout(*outer);
    if (!top) add_configured(workspace_, nullptr);
    const auto named = git_named_by_variables(resolver_, caller_, workspace_);
    if (named) {
      const Checkout checkout = checkout_of(resolver_, named->tree, named->own);
      add_if_writable(checkout);
      add_checkout(checkout);
    }
    for (const auto& path : facts_.found_trees) {
      if (!path.empty() && !is_commands_own(path)) add_tree(join_path(workspace_, path));
    }
    add_bare_repositories();
    // An unreadable folder may hold a repository, so the command may not make it readable.
    for (const auto& path : facts_.found_closed) add_control(resolver_.resolve(workspace_, path));
    add_contents();
    facts_.is_in_use = top || named || !facts_.trees.empty();
    return std::move(facts_);
  }

 private:
  void scan() {
    const auto scan = facts_.scan = std::make_shared<FolderScan>(workspace_);
    // New files in the workspace invalidate a warm sandbox only if they change this answer.
    observed([scan] {
      const FolderScan::Found& found = scan->look({});
      const auto as_text = [](auto& paths) {
        return concat(paths.size(), "//", join(paths, "//"));
      };
      return Strings{as_text(found.trees), as_text(found.bare), as_text(found.closed)};
    });
    facts_.found_trees = scan->found().trees;
    facts_.found_bare = scan->found().bare;
    facts_.found_closed = scan->found().closed;
    scan->save();
  }

  bool in_bounds(const HostPath& path) const {
    return path.exists() && is_within_any(path.real, bounds_);
  }

  void keep_links(const std::vector<Link>& links) {
    facts_.links.insert(facts_.links.end(), links.begin(), links.end());
  }

  // A repository that a command made becomes the user's once it has a token, a hook or a program.
  bool is_commands_own_folder(const std::string& folder) {
    if (!is_within(folder, workspace_) || !resolver_.resolve(folder, kMadeByCommand).exists())
      return false;
    const auto is_users = [](const GitEntry& entry) {
      if (entry.withholds || base_name(entry.name) == "hooks") return true;
      if (!base_name(entry.name).starts_with("config")) return false;
      return std::ranges::any_of(parse_git_config(entry.text).settings, [](const auto& setting) {
        return !is_inert(setting) && !(setting.section == "core" && setting.key == "worktree");
      });
    };
    return std::ranges::none_of(allowed_git_entries(folder), is_users);
  }

  // People keep their own checkouts side by side at the top, whoever cloned them.
  bool is_commands_own(const std::string& path) {
    const std::string tree = join_path(workspace_, path);
    if (path.find('/') == kNotFound || seen_.contains(tree)) return false;
    const HostPath* own = git_folder_named_by(resolver_, tree);
    if (!own || !own->is_folder()) return true;  // git finds nothing there
    for (std::string_view folder = own->real; folder.size() > workspace_.size();
         folder = parent_path(folder)) {
      if (seen_.contains(std::string(folder))) return false;
      if (is_commands_own_folder(std::string(folder))) return true;
    }
    return false;
  }

  // A tracked bare repository is test data. It is shown whole, or git would report it as modified.
  void add_bare_repositories() {
    Strings heads;
    for (const auto& path : facts_.found_bare)
      heads.push_back(join_path(join_path(workspace_, path), "HEAD"));
    std::set<std::string> tracked;
    for (const Checkout& checkout : indexes_) {
      for (const IndexedFile& file : tracked_files(checkout, heads)) tracked.insert(file.path);
    }
    for (const auto& path : facts_.found_bare) {
      const HostPath& folder = resolver_.resolve(workspace_, path);
      if (path.empty() || is_within_any(folder.real, facts_.folders) ||
          !is_git_folder(resolver_, folder.real) ||
          !resolver_.resolve(folder.real, "refs").is_folder() ||
          (tracked.contains(folder.real + "/HEAD") && !text_in_place_of(folder.real + "/config")) ||
          is_commands_own_folder(folder.real)) {
        continue;
      }
      facts_.folders.push_back(folder);
      add_repository(folder.real);
    }
  }

  // Returns what to show of a config file, unless the original may be shown.
  std::optional<std::string> text_in_place_of(const std::string& file) const {
    Rebuilt rebuilt = rebuild_settings(SettingsFormat::kGit, read_if_regular(file).value_or(""));
    const auto tracks_it = [&](const Checkout& checkout) {
      return must_stay_as_tracked(checkout, file, rebuilt.withholds_values);
    };
    if (!rebuilt.withholds || std::ranges::any_of(indexes_, tracks_it)) return std::nullopt;
    return std::move(rebuilt.text);
  }

  void add_tree(const std::string& tree) {
    const HostPath& entry = resolver_.resolve(tree, ".git");
    keep_links(entry.links);
    if (!entry.exists() || !seen_.insert(tree).second) return;
    facts_.trees.push_back(tree);
    if (entry.is_file()) add_control(entry);
    const auto checkout = checkout_at(resolver_, tree);
    if (const auto folders = git_folders_to_guard(tree); folders && checkout) {
      if (tree == workspace_) bounds_.push_back(folders->common.real);
      if (in_bounds(folders->common)) add_folder(folders->common, *checkout);
    }
    if (!checkout) return;
    add_if_writable(*checkout);
    add_checkout(*checkout);
  }

  void add_folder(const HostPath& common, const Checkout& checkout) {
    facts_.folders.push_back(common);
    add_repository(common.real);
    facts_.checkouts.push_back(checkout);
  }

  // Whoever grants a git folder so that the command can commit does not mean its hooks and config.
  void add_if_writable(const Checkout& checkout) {
    for (const Grant& grant : writable_) {
      const HostPath& folder = resolver_.resolve(grant.path);
      if (!grant.at.empty() || !is_within(checkout.git_folder, folder.real) ||
          is_within(checkout.tree, folder.real) || in_bounds(folder) ||
          !is_git_folder(resolver_, folder.real))
        continue;
      bounds_.push_back(folder.real);
      add_folder(folder, checkout);
    }
  }

  // The host's git follows a .git that nothing points back to, as in a worktree that was moved.
  void add_checkout(const Checkout& checkout) {
    const HostPath& own = resolver_.resolve(checkout.git_folder);
    if (!resolver_.resolve(own.real, "HEAD").exists()) return;
    const GitFolders folders{own, common_folder_of(resolver_, own)};
    indexes_.push_back(checkout);
    add_configured(checkout.tree, &folders);
    for (const auto& path : indexed_submodules(checkout)) {
      add_submodule(resolver_.resolve(checkout.tree, path));
    }
  }

  // A git folder in the workspace need not point back, since guarding it shows nothing new.
  std::optional<GitFolders> git_folders_to_guard(const std::string& tree) {
    if (auto folders = find_git_folders(resolver_, tree)) return folders;
    const HostPath* own = git_folder_named_by(resolver_, tree);
    if (!own || !is_within(own->real, workspace_) || is_within(tree, own->real))
      return std::nullopt;
    const HostPath& head = resolver_.resolve(own->real, "HEAD");
    if (!head.exists()) {
      keep_links(own->links);
      facts_.absent_controls.push_back(head.real);
      return std::nullopt;
    }
    const HostPath& common = common_folder_of(resolver_, *own);
    const bool holds_it =
        is_within(own->real, common.real) && is_git_folder(resolver_, common.real);
    return GitFolders{*own, holds_it && in_bounds(common) ? common : *own};
  }

  // The host's git would obey a repository that the command made where one is not checked out.
  void add_submodule(const HostPath& tree) {
    keep_links(tree.links);
    if (!tree.links.empty() || !is_within(tree.real, workspace_)) return;
    facts_.submodules.push_back(tree.real);
    add_tree(tree.real);
    const HostPath& entry = resolver_.resolve(tree.real, ".git");
    if (entry.exists() || entry.error == EACCES) return;
    if (tree.is_folder() && list_folder(tree.real).empty()) {
      facts_.controls.push_back(tree);
    } else {
      facts_.absent_controls.push_back(entry.real);
    }
  }

  void add_configured(const std::string& tree, const GitFolders* folders) {
    for (const auto& [path, kind] : configured_.find(tree, folders)) {
      const bool is_new = add_control(path);
      if (controls_.contains(path.real)) facts_.configured.emplace(path.real, kind);
      if (!is_new || kind != ConfiguredPath::kConfig) continue;
      if (path.is_folder() || S_ISFIFO(path.mode)) {
        throw Refusal(concat("git reads settings from ", quote(path.real), ", which is no file"),
                      "remove it: git would hang or fail on it");
      }
      configs_.push_back(path.real);
    }
  }

  void add_repository(const std::string& folder) {
    if (!seen_.insert(folder).second) return;
    repositories_.push_back(folder);
    add_modules(resolver_.resolve(folder, "modules"));
    for (const auto& name : list_folder(join_path(folder, "worktrees"))) {
      const HostPath& checkout = resolver_.resolve(folder, "worktrees/" + name);
      if (!in_bounds(checkout) || !checkout.is_folder()) continue;
      repositories_.push_back(checkout.real);
      add_modules(resolver_.resolve(checkout.real, "modules"));
    }
  }

  void add_modules(const HostPath& folder) {
    if (!folder.is_folder() || !folder.links.empty()) return;
    if (is_git_folder(resolver_, folder.real)) return add_repository(folder.real);
    for (const auto& name : list_folder(folder.real)) {
      add_modules(resolver_.resolve(folder.real, name));
    }
  }

  // Returns whether the path exists and was not known before.
  bool add_control(const HostPath& path) {
    keep_links(path.links);
    if (!is_within_any(path.real, bounds_) || !controls_.insert(path.real).second) return false;
    if (path.error == ENOENT || path.error == ENOTDIR) facts_.absent_controls.push_back(path.real);
    if (path.exists()) facts_.controls.push_back(path);
    return path.exists();
  }

  void add_contents() {
    // These matter where a grant makes the git folder itself writable.
    for (const auto& folder : repositories_) {
      const bool is_linked = base_name(parent_path(folder)) == "worktrees";
      for (const char* name :
           {is_linked ? "gitdir" : "config", "config.worktree", "commondir", "hooks"}) {
        add_control(resolver_.resolve(folder, name));
      }
    }
    std::set<std::string_view> folders;
    for (const HostPath& folder : facts_.folders) folders.insert(folder.real);
    for (const auto folder : folders) {
      if (is_within_any(parent_path(folder), folders)) continue;
      const auto& entries = facts_.contents[std::string(folder)] =
          allowed_git_entries(std::string(folder));
      for (const GitEntry& entry : entries) {
        if (entry.withholds) facts_.cleaned[join_path(folder, entry.name)] = entry.text;
      }
    }
    for (const auto& file : configs_) {
      if (base_name(file) == "config" && facts_.contents.contains(std::string(parent_path(file))))
        continue;
      if (auto text = text_in_place_of(file)) facts_.cleaned[file] = std::move(*text);
    }
  }

  Resolver& resolver_;
  const Caller& caller_;
  const std::string& workspace_;
  const std::vector<Grant>& writable_;
  ConfiguredPaths configured_;
  Strings bounds_;  // nothing outside these is guarded
  std::vector<Checkout> indexes_;
  Strings repositories_, configs_;
  std::set<std::string> seen_, controls_;
  GitFacts facts_;
};

void clean_reflogs_in(const std::string& folder, bool in_logs, GitFacts& facts) {
  for (const auto& name : list_folder(folder)) {
    const std::string path = join_path(folder, name);
    struct stat status {};
    if (lstat(path.c_str(), &status) < 0 || (!in_logs && name == "objects")) continue;
    if (S_ISDIR(status.st_mode)) clean_reflogs_in(path, in_logs || name == "logs", facts);
    if (!in_logs || !S_ISREG(status.st_mode)) continue;
    const auto text = read_if_regular(path);
    std::string cleaned = without_url_credentials(text.value_or(""));
    if (cleaned != text) facts.cleaned[path] = std::move(cleaned);
  }
}

}  // namespace

GitFacts inspect_git(Resolver& resolver, const Caller& caller, const std::string& workspace,
                     const std::vector<Grant>& writable) {
  return Inspector(resolver, caller, workspace, writable).inspect();
}

void clean_all_reflogs(GitFacts& facts) {
  for (const auto& entry : facts.contents) clean_reflogs_in(entry.first, false, facts);
}

}  // namespace cordon
