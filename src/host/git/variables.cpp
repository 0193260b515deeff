#include "host/git/variables.hpp"

#include "base/file.hpp"

namespace cordon {
namespace {

const HostPath* path_in_variable(Resolver& resolver, const Caller& caller, const char* name) {
  const std::string_view value = caller.variable(name).value_or("");
  return value.empty() || caller.folder.empty() ? nullptr : &resolver.resolve(caller.folder, value);
}

// While `git commit -a` runs a hook, what it will commit is in an index of another name.
void pass_index(Resolver& resolver, HostFacts& facts) {
  const HostPath* index = path_in_variable(resolver, facts.caller, "GIT_INDEX_FILE");
  if (!index || !index->is_file() || base_name(index->real) == "index") return;
  if (is_within_any(index->real, facts.git.folders)) {
    const Fd file(open(index->real.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file || !read_all(file.get(), 4).starts_with("DIRC")) return;
    facts.git.named_index = *index;
  } else if (!is_within(index->real, facts.workspace.value().real)) {
    return;
  }
  facts.settings.variables["GIT_INDEX_FILE"] = index->real;
}

}  // namespace

std::optional<NamedGit> git_named_by_variables(Resolver& resolver, const Caller& caller,
                                               const std::string& workspace) {
  const HostPath* own = path_in_variable(resolver, caller, "GIT_DIR");
  if (!own || !resolver.resolve(own->real, "HEAD").exists()) return std::nullopt;
  const HostPath* given = path_in_variable(resolver, caller, "GIT_WORK_TREE");
  const std::string named = given ? given->real : tree_of(resolver, own->real);
  const std::string& tree = named.empty() ? caller.folder : named;
  if (!is_within(tree, workspace)) return std::nullopt;
  const HostPath* usual = git_folder_named_by(resolver, tree);
  if (usual && usual->real == own->real) return std::nullopt;
  return NamedGit{*own, tree, !named.empty()};
}

void grant_named_git(Resolver& resolver, const Caller& caller, Policy& policy) {
  if (!policy.workspace.path) return;
  const std::string& workspace = resolver.resolve(*policy.workspace.path).real;
  const auto named = git_named_by_variables(resolver, caller, workspace);
  if (!named || !named->is_tree_named) return;
  const Grant grant{named->own.real};
  auto& files = policy.filesystem;
  if (!named->own.passes_link_in(workspace) && !is_within(grant.path, workspace) &&
      !is_within(workspace, grant.path) && is_git_folder(resolver, grant.path) &&
      !contains(files.read, grant) && !contains(files.write, grant)) {
    files.read.push_back(grant);
  }
}

void pass_git_variables(const Policy& policy, Resolver& resolver, HostFacts& facts) {
  if (!facts.workspace) return;
  const auto pass = [&](std::string_view names) {
    for (const auto name : split(names, ' ')) {
      if (const auto value = facts.caller.variable(name))
        facts.settings.variables[std::string(name)] = *value;
    }
  };
  pass(
      "GIT_NAMESPACE GIT_NO_REPLACE_OBJECTS GIT_REPLACE_REF_BASE GIT_NOTES_REF GIT_ATTR_SOURCE "
      "GIT_CEILING_DIRECTORIES GIT_DISCOVERY_ACROSS_FILESYSTEM GIT_OPTIONAL_LOCKS "
      "GIT_NO_LAZY_FETCH GIT_LFS_SKIP_SMUDGE");
  if (git_named_by_variables(resolver, facts.caller, facts.workspace->real))
    pass("GIT_DIR GIT_WORK_TREE");
  // A private git folder has an index and objects of its own.
  if (policy.workspace.git == GitAccess::kWrite || policy.workspace.mode == WorkspaceMode::kCopy)
    return;
  pass("GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES");
  pass_index(resolver, facts);
}

}  // namespace cordon
