#include "workspace/protect.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

class Protector {
 public:
  explicit Protector(HostFacts& facts)
      : facts_(facts), workspace_(facts.workspace ? facts.workspace->real : "") {}

  void protect(const std::string& path) {
    // The command could open a folder of its own that is closed now, so that one is hidden.
    const HostPath& named = resolver_.nearest_open(resolver_.resolve(path));
    if (holds_workspace(named.real)) {
      throw Refusal(concat("--protect ", quote(path), " contains the workspace"),
                    "work in a clone or a linked worktree outside it");
    }
    if (!named.exists()) return;
    hide(named.real);
    if (resolver_.resolve(named.real, "objects").is_folder()) hide_worktrees(named.real);  // bare
    const auto tree = find_working_tree(resolver_, named.real);
    if (!tree) return;
    hide(*tree);
    hide(resolver_.resolve(*tree, ".git").real);
    // Unlike a grant, a mask needs no git folder that points back. One that was set apart, or whose
    // worktree was moved, does not.
    const std::string own = follow(*tree, ".git", "gitdir:").value_or(join_path(*tree, ".git"));
    const std::string common = follow(own, "commondir", "").value_or(resolver_.resolve(own).real);
    if (!resolver_.resolve(common, "objects").is_folder()) return;
    hide(common);
    if (base_name(common) == ".git") hide(std::string(parent_path(common)));
    hide_worktrees(common);
  }

 private:
  bool holds_workspace(std::string_view folder) const {
    return !workspace_.empty() && is_within(workspace_, folder);
  }

  // The real path that one of git's pointer files names, after its `label`.
  std::optional<std::string> follow(const std::string& folder, const char* name,
                                    std::string_view label) {
    const std::string text = read_if_regular(join_path(folder, name)).value_or("");
    if (trim(text).empty() || text.size() > 4096 || !text.starts_with(label)) return std::nullopt;
    return resolver_.resolve(folder, trim(std::string_view(text).substr(label.size()))).real;
  }

  void hide_worktrees(const std::string& repository) {
    const std::string records = join_path(repository, "worktrees");
    for (const auto& name : list_folder(records)) {
      const std::string record = join_path(records, name);
      const std::string link = read_if_regular(record + "/gitdir").value_or("");
      if (trim(link).empty() || link.size() > 4096) continue;
      hide(resolver_.resolve(record, parent_path(trim(link))).real);
    }
  }

  // If the workspace lies in `path`, this hides all but the way to the workspace.
  void hide(const std::string& path) {
    const HostPath& found = resolver_.resolve(path);
    if (!found.exists() || !found.links.empty() || path == workspace_) return;
    if (!holds_workspace(path)) return facts_.hidden.push_back(found);
    for (const auto& name : list_folder(path)) hide(join_path(path, name));
  }

  HostFacts& facts_;
  const std::string workspace_;
  Resolver resolver_;
};

}  // namespace

void protect_folders(const Strings& folders, HostFacts& facts) {
  Protector protector(facts);
  for (const auto& folder : folders) protector.protect(folder);
}

}  // namespace cordon
