#include "workspace/copy/grants.hpp"

#include "base/file.hpp"
#include "base/path.hpp"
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
  // First, so that what the policy puts at the same place wins.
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
      return !is_folder || access(path_in(folder, path).c_str(), R_OK | X_OK) == 0;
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

}  // namespace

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
      if (auto path = path_within(rebase_path(place, above, view->second), workspace)) {
        paths.insert(std::move(*path));
      }
      return;
    }
  };
  for (const FoundGrant& grant : facts.grants) add(place_of(grant));
  for (const HostPath& folder : facts.tmpfs) add(folder.real);
  return paths;
}

}  // namespace cordon
