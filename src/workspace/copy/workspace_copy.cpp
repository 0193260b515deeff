#include "workspace/copy/workspace_copy.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/git/commit_recovery.hpp"
#include "workspace/copy/overlay.hpp"

namespace cordon {
namespace {

const std::string& place_of(const FoundGrant& grant) {
  return grant.at.empty() ? grant.source.real : grant.at;
}

// A grant of a folder above the workspace shows the real one, unless that is at its own path.
void cover_other_names(HostFacts& facts, const std::string& workspace) {
  Strings granted;
  for (const FoundGrant& grant : facts.grants) granted.push_back(grant.source.real);
  std::map<std::string, std::string> names = bind_mounts_of(workspace, granted);
  names.emplace(workspace, workspace);
  Resolver resolver;
  std::vector<FoundGrant> added;
  for (FoundGrant& grant : facts.grants) {
    for (const auto& [name, real] : names) {
      const std::string source = grant.source.real;
      const std::string place = place_of(grant);
      if (name != real && is_within(source, name)) {
        grant.source.real = rebase_path(source, name, real);
        grant.at = place;
      } else if (source != name && is_within(name, source)) {
        std::string at = rebase_path(name, source, place);
        if (at != real) added.push_back({grant.kind, resolver.resolve(real), std::move(at)});
      }
    }
  }
  // These go first, so that what the policy puts at the same place wins.
  facts.grants.insert(facts.grants.begin(), added.begin(), added.end());
}

// The files of a folder that --socket or --device names are the copy's. Only the sockets or devices
// that are in it now are the host's.
void split_special_folders(HostFacts& facts, const std::string& workspace) {
  Resolver resolver;
  std::vector<FoundGrant> special;
  for (auto& [kind, source, at] : facts.grants) {
    const bool has_sockets = kind == GrantKind::kSocket;
    if ((!has_sockets && kind != GrantKind::kDevice) || !source.is_folder() ||
        !is_within(source.real, workspace)) {
      continue;
    }
    const std::string& folder = source.real;
    const auto keep = [&](const std::string& path, bool is_folder) {
      return !is_folder || can_list(path_in(folder, path));
    };
    for (const Entry& entry : scan_tree(folder, {.keep = keep, .may_change = true}).entries) {
      const mode_t mode = entry.stamp.mode;
      if (has_sockets ? !S_ISSOCK(mode) : !S_ISCHR(mode) && !S_ISBLK(mode)) continue;
      special.push_back(
          {kind, resolver.resolve(folder, entry.path), at.empty() ? "" : path_in(at, entry.path)});
    }
    kind = has_sockets ? GrantKind::kWrite : GrantKind::kRead;
  }
  facts.grants.insert(facts.grants.end(), special.begin(), special.end());
}

// A mount there would only keep files from being renamed in and out.
void drop_needless_writes(HostFacts& facts, const std::string& workspace) {
  const auto is_plain_write = [&](const FoundGrant& grant) {
    return grant.kind == GrantKind::kWrite && grant.at.empty() &&
           is_within(grant.source.real, workspace) &&
           (grant.source.is_file() || grant.source.is_folder());
  };
  Paths covered, credentials;
  for (const FoundGrant& grant : facts.grants) {
    const bool is_inside = path_within(place_of(grant), workspace).has_value();
    if (is_inside && !is_plain_write(grant)) covered.insert(place_of(grant));
  }
  for (const HostPath& folder : facts.tmpfs) covered.insert(folder.real);
  for (const auto& cleaned : facts.git.cleaned) covered.insert(cleaned.first);
  for (const HostPath& path : facts.credentials) credentials.insert(path.real);
  Paths dropped;
  std::erase_if(facts.grants, [&](const FoundGrant& grant) {
    const std::string& path = grant.source.real;
    if (!is_plain_write(grant) || is_covered(path, covered) ||
        is_covered(parent_path(path), credentials)) {
      return false;
    }
    auto& links = facts.toolchains.links;
    links.insert(links.end(), grant.source.links.begin(), grant.source.links.end());
    dropped.insert(path);
    return true;
  });
  // A grant of its exact path shows a credential.
  std::erase_if(facts.credentials,
                [&](const HostPath& path) { return dropped.contains(path.real); });
}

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
  const std::string& workspace = workspace_of(facts).real;
  Paths paths;
  for (const HostPath* path : masked_paths(facts)) add_if_within(paths, path->real, workspace);
  add_if_within(paths, Resolver().resolve(scratch_root()).real, workspace);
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
  const bool layered = has_layers_ && options.may_layer_workspace &&
                       (caller.is_root || options.may_watch_renames) &&
                       suits_overlay(source, caller);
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
    add_if_within(written, source.real, workspace_);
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
  if (watches_renames_) extensions.push_back(make_folder_renamer(tree()));
  return extensions;
}

void fit_grants_to_copy(HostFacts& facts) {
  if (!facts.workspace) return;
  const std::string& workspace = facts.workspace->real;
  // A kept home is a grant at another path.
  if (facts.state && is_within(workspace, facts.state->real)) {
    facts.grants.push_back({GrantKind::kWrite, *facts.workspace,
                            rebase_path(workspace, facts.state->real, facts.home.real)});
  }
  if (facts.grants.empty()) return;
  cover_other_names(facts, workspace);
  split_special_folders(facts, workspace);
  drop_needless_writes(facts, workspace);
}

Paths mount_points_in_workspace(const HostFacts& facts) {
  Paths paths;
  if (!facts.workspace) return paths;
  const std::string& workspace = facts.workspace->real;
  std::map<std::string_view, std::string_view> views{{workspace, workspace}};
  for (const FoundGrant& grant : facts.grants) views[place_of(grant)] = grant.source.real;
  const auto add = [&](const std::string& place) {
    for (auto above = parent_path(place); above != "/"; above = parent_path(above)) {
      const auto view = views.find(above);
      if (view == views.end()) continue;
      return add_if_within(paths, rebase_path(place, above, view->second), workspace);
    }
  };
  for (const FoundGrant& grant : facts.grants) add(place_of(grant));
  for (const HostPath& folder : facts.tmpfs) add(folder.real);
  return paths;
}

}  // namespace cordon
