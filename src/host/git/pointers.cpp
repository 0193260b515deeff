#include "host/git/pointers.hpp"

#include <climits>
#include <set>

#include "base/file.hpp"
#include "host/git/variables.hpp"
#include "host/settings/rebuild.hpp"

namespace cordon {
namespace {

class PointerSearch {
 public:
  PointerSearch(Resolver& resolver, const HostFacts& facts) : resolver_(resolver), facts_(facts) {}

  std::vector<GitPointer> run() && {
    for (const auto& tree : facts_.git.trees) {
      if (const HostPath* own = git_folder_named_by(resolver_, tree)) add_checkout(*own);
    }
    const Caller& caller = facts_.caller;
    if (const auto named = git_named_by_variables(resolver_, caller, workspace_))
      add_checkout(named->own);
    for (const char* name : {"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"}) {
      if (facts_.settings.variables.contains(name))
        add_stores(caller.folder, caller.variable(name).value_or(""), ':');
    }
    return std::move(found_);
  }

 private:
  // Returns whether the target is new.
  bool add(const HostPath& target, GitPointer::Kind kind) {
    constexpr size_t kMostTargets = 1000;
    if (seen_.size() == kMostTargets || !seen_.insert(target.real).second) return false;
    if (!is_within(target.real, workspace_)) found_.push_back({target, kind});
    return true;
  }

  void add_checkout(const HostPath& own) {
    if (!own.is_folder() || !resolver_.resolve(own.real, "HEAD").exists()) return;
    HostPath common = common_folder_of(resolver_, own);
    common.links.insert(common.links.end(), own.links.begin(), own.links.end());
    if (!is_git_folder(resolver_, common.real)) return;
    add_git_folder(common);
    if (!is_within(own.real, common.real)) add(own, GitPointer::kGitFolder);
    const std::string tree = tree_of(resolver_, own.real);
    if (!tree.empty() && resolver_.resolve(tree).is_folder() && !is_within(workspace_, tree))
      add(resolver_.resolve(tree), GitPointer::kData);
  }

  void add_git_folder(const HostPath& folder) {
    if (!add(folder, GitPointer::kGitFolder)) return;
    const auto known = facts_.git.contents.find(folder.real);
    for (const GitEntry& entry :
         known == facts_.git.contents.end() ? allowed_git_entries(folder.real) : known->second) {
      const std::string path = join_path(folder.real, entry.name);
      const std::string_view name = base_name(entry.name);
      if (entry.kind == GitEntry::kSymlink) add_link(resolver_.resolve(path), entry.name);
      if (name == "objects") add_alternates(path);
      if (name == "config" || name == "config.worktree") add_settings(path);
    }
  }

  // Android's repo and git-new-workdir make a git folder of symlinks into another one.
  void add_link(const HostPath& target, const std::string& name) {
    if (!target.exists()) return;
    if (target.real.ends_with("/" + name)) {
      HostPath holder =
          resolver_.resolve(target.real.substr(0, target.real.size() - name.size() - 1));
      holder.links = target.links;
      if (is_git_folder(resolver_, holder.real)) return add_git_folder(holder);
    }
    if (base_name(name) == "objects" && (is_store(target) || base_name(target.real) == "objects"))
      add(target, GitPointer::kData);
  }

  bool is_store(const HostPath& folder) {
    return resolver_.resolve(folder.real, "pack").is_folder();
  }

  void add_alternates(const std::string& store) {
    add_stores(store, read_if_regular(store + "/info/alternates").value_or(""), '\n');
  }

  void add_stores(const std::string& base, std::string_view list, char separator) {
    for (auto line : split(list, separator)) {
      if (line.starts_with('#') || line.size() >= PATH_MAX) continue;
      if (line.size() > 1 && line.starts_with('"')) line = line.substr(1, line.size() - 2);
      const HostPath& store = resolver_.resolve(base, line);
      if (is_store(store) && add(store, GitPointer::kData)) add_alternates(store.real);
    }
  }

  void add_settings(const std::string& file) {
    const std::string text = read_if_regular(file).value_or("");
    const auto add_file = [&](std::string_view base, const std::string& name) {
      if (name.size() >= PATH_MAX) return "";
      const HostPath& target =
          resolver_.resolve(base, name.starts_with("~/") ? facts_.caller.expand(name) : name);
      return target.is_file() && add(target, GitPointer::kSetting) ? target.real.c_str() : "";
    };
    for (const auto& name : rebuild_settings(SettingsFormat::kGit, text).named_files)
      add_file(workspace_, name);
    for (const auto& name : parse_git_config(text).values("include", "path")) {
      if (const std::string included = add_file(parent_path(file), name); !included.empty())
        add_settings(included);
    }
  }

  Resolver& resolver_;
  const HostFacts& facts_;
  const std::string& workspace_ = facts_.workspace.value().real;
  std::set<std::string> seen_;
  std::vector<GitPointer> found_;
};

}  // namespace

std::vector<GitPointer> follow_git_pointers(Resolver& resolver, const HostFacts& facts) {
  return PointerSearch(resolver, facts).run();
}

void add_granted_git(Resolver& resolver, HostFacts& facts) {
  if (!facts.workspace || facts.grants.empty()) return;
  GitFacts& git = facts.git;
  for (const auto& [target, kind] : follow_git_pointers(resolver, facts)) {
    for (const FoundGrant& grant : facts.grants) {
      if (!grant.at.empty() || !is_within(target.real, grant.source.real)) continue;
      git.granted_links.insert(git.granted_links.end(), target.links.begin(), target.links.end());
      if (kind != GitPointer::kGitFolder || grant.kind != GrantKind::kRead ||
          grant.source.real != target.real || is_within_any(target.real, git.folders))
        continue;
      for (const GitEntry& entry : git.granted[target.real] = allowed_git_entries(target.real)) {
        if (entry.withholds) git.cleaned[join_path(target.real, entry.name)] = entry.text;
      }
    }
  }
}

}  // namespace cordon
