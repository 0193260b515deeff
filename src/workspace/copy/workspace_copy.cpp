#include "workspace/copy/workspace_copy.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/git/commit_recovery.hpp"
#include "workspace/copy/grants.hpp"
#include "workspace/copy/overlay.hpp"

namespace cordon {
namespace {

class MethodNote : public Extension {
 public:
  explicit MethodNote(const char* method) : method_(method) {}
  void finish(Receipt& receipt) override { receipt.enforced.methods["copy"] = method_; }

 private:
  const char* method_;
};

const HostPath& workspace_of(const HostFacts& facts) {
  if (!facts.workspace) throw Refusal("there is no workspace to copy", "name one with --workspace");
  return *facts.workspace;
}

// A grant of its exact path shows a credential.
std::vector<const HostPath*> masked_paths(const HostFacts& facts) {
  std::set<std::string_view> granted;
  for (const FoundGrant& grant : facts.grants) granted.insert(grant.source.real);
  std::vector<const HostPath*> paths;
  for (const HostPath& path : facts.hidden) paths.push_back(&path);
  for (const HostPath& path : facts.credentials) {
    if (!granted.contains(path.real)) paths.push_back(&path);
  }
  return paths;
}

// Nothing changes a commit that was checked out, so only a live tree needs more than its masks.
Masks masks_for(const HostFacts& facts, bool is_live, Paths& left_out) {
  const std::string& workspace = workspace_of(facts).real;
  Masks masks{hidden_in_workspace(facts)};
  if (!is_live) return masks;
  const auto keep_absent = [&](const std::string& path) {
    if (masks.hidden.insert(path).second) left_out.insert(path);
  };
  auto all = masked_paths(facts);
  for (const HostPath& absent : facts.absent_masks) all.push_back(&absent);
  for (const HostPath* masked : all) {
    for (const Link& link : masked->links) {
      if (const auto path = path_within(link.path, workspace)) masks.links[*path] = link.target;
    }
    const auto path = path_within(masked->real, workspace);
    if (!path || masked->is_folder()) continue;
    keep_absent(*path);
    // An editor that saves the file leaves what it held under one of these names.
    const std::string_view name = base_name(*path);
    keep_absent(*path + "~");
    keep_absent(path_in(folder_of(*path), concat(name.starts_with('.') ? "" : ".", name, ".swp")));
  }
  return masks;
}

}  // namespace

Paths hidden_in_workspace(const HostFacts& facts) {
  Paths paths;
  const auto add = [&](const std::string& real) {
    if (const auto path = path_within(real, workspace_of(facts).real)) paths.insert(*path);
  };
  for (const HostPath* path : masked_paths(facts)) add(path->real);
  add(Resolver().resolve(scratch_root()).real);
  return paths;
}

WorkspaceCopy::WorkspaceCopy(const HostFacts& facts, Options options)
    : workspace_(workspace_of(facts).real),
      layers_(Resolver().resolve(scratch_.path(), "layers").real) {
  const Caller& caller = facts.caller;
  const HostPath source = options.source.value_or(workspace_of(facts));
  if (source.real == "/") {
    throw Refusal("the whole of / cannot be copied", "name a project with --workspace");
  }
  make_folders(layers_);
  has_layers_ = options.may_layer && overlay_works(source.real, scratch_.path(), caller);
  const bool layered =
      has_layers_ && (caller.is_root || options.may_watch_renames) && suits_overlay(source, caller);
  // A private git folder is mounted over each, so a real copy need not hold their bulk.
  for (const HostPath& folder : facts.git.folders) {
    const auto path = path_within(folder.real, workspace_);
    if (!path || layered || !options.may_layer || !facts.git.contents.contains(folder.real))
      continue;
    for (const char* name : {"objects", "lfs", kGitWorks})
      options.left_out.insert(path_in(*path, name));
  }
  Masks masks = masks_for(facts, source.real == workspace_, options.left_out);
  tree_.emplace(
      source, layers_,
      TreeCopy::Options{layered, caller.is_root, std::move(options.left_out), std::move(masks)});
  add_what_is_written(facts);
  watches_renames_ = layered && !caller.is_root;
  if (layered) return;
  for (const auto& [file, text] : facts.git.cleaned) {
    const auto path = path_within(file, workspace_);
    if (path && tree().locate(*path)) tree().put(*path, S_IFREG | 0644, in_one_piece(text));
  }
}

bool WorkspaceCopy::lacks(const std::string& path) const {
  return !is_covered(path, added_) &&
         (tree().leaves_out(path) || !TreeCursor(tree().source()).status(path));
}

// What verify leaves out, such as an ignored folder, can be granted all the same.
void WorkspaceCopy::add_what_is_written(const HostFacts& facts) {
  Paths hidden, written;
  for (const HostPath& path : facts.hidden) hidden.insert(path.real);
  for (const auto& [kind, source, at] : facts.grants) {
    const bool writes = kind == GrantKind::kWrite || kind == GrantKind::kSocket;
    if (!writes || !(source.is_file() || source.is_folder()) || is_covered(source.real, hidden))
      continue;
    if (const auto path = path_within(source.real, workspace_)) written.insert(*path);
  }
  for (const auto& path : written) {
    if (!lacks(path)) continue;
    tree().put_from(workspace_, path);
    added_.insert(path);
  }
}

void WorkspaceCopy::fit(HostFacts& facts) const {
  fit_grants_to_copy(facts);
  const HostPath scratch = Resolver().resolve(scratch_root());
  Paths real;
  for (const auto& [kind, source, at] : facts.grants) {
    const auto path = path_within(source.real, workspace_);
    if (!path || !(source.is_file() || source.is_folder())) continue;
    if (is_within(source.real, scratch.real) || (kind == GrantKind::kRead && lacks(*path)))
      real.insert(source.real);
  }
  // A repository that the copy lacks gets no private git folder.
  std::erase_if(facts.git.contents, [&](const auto& folder) {
    const auto path = path_within(folder.first, workspace_);
    return path && *path != ".git" && !tree().locate(*path);
  });
  facts.substitutes.not_copied.assign(real.begin(), real.end());
  // An earlier stage of verify may have made a .env of its own, in a copy that has no other.
  std::erase_if(facts.credentials, [&](const HostPath& credential) {
    const auto path = path_within(credential.real, workspace_);
    return path && credential.is_file() && tree().locate(*path) && tree().leaves_out(*path) &&
           !is_covered(credential.real, real);
  });
  // It is not among them if this run has made it.
  facts.credentials.push_back(scratch);
}

std::vector<std::unique_ptr<Extension>> WorkspaceCopy::lend(HostFacts& facts) const {
  fit(facts);
  Substitutes& substitutes = facts.substitutes;
  substitutes.folders[workspace_] = tree().substitute();
  if (has_layers_) substitutes.layers = layers_;
  std::vector<std::unique_ptr<Extension>> extensions;
  extensions.push_back(std::make_unique<MethodNote>(tree().method()));
  if (watches_renames_) extensions.push_back(make_folder_renamer(tree(), workspace_));
  return extensions;
}

}  // namespace cordon
