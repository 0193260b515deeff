#include "host/settings/site.hpp"

#include <span>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path_set.hpp"
#include "host/certificates.hpp"
#include "host/env_files.hpp"
#include "host/resolve.hpp"

namespace cordon {
namespace {

// A cover on a file that its repository tracks would show as a change.
bool must_stay_as_tracked(Resolver& resolver, const HostPath& file, bool withholds_values) {
  const auto tree = find_working_tree(resolver, std::string(parent_path(file.real)));
  if (!tree || !find_git_folders(resolver, *tree)) return false;
  const auto checkout = checkout_at(resolver, *tree);
  return checkout && must_stay_as_tracked(*checkout, file.real, withholds_values);
}

}  // namespace

SettingsSite::SettingsSite(const Policy& its_policy, Resolver& its_resolver, HostFacts& its_facts)
    : policy(its_policy),
      resolver(its_resolver),
      facts(its_facts),
      has_mounts(policy.backend != BackendKind::kLandlock &&
                 policy.backend != BackendKind::kSandboxExec) {
  note_places();
  if (facts.workspace) writable_.insert(facts.workspace->real);
  for (const auto& [kind, source, at] : facts.grants) {
    if (!at.empty()) elsewhere_.insert(source.real);
    granted_.insert(source.real);
    if (kind == GrantKind::kWrite) writable_.insert(source.real);
  }
  for (const HostPath& path : facts.hidden) hidden_.insert(path.real);
  for (const HostPath& path : facts.tmpfs) emptied_.insert(path.real);
  for (const HostPath& path : facts.credentials) credentials_.insert(path.real);
}

void SettingsSite::note_places() {
  in_place_.clear();
  for (const auto* paths : {&facts.system, &facts.toolchains.read, &facts.toolchains.caches}) {
    for (const HostPath& path : *paths) in_place_.insert(path.real);
  }
  if (facts.workspace) in_place_.insert(facts.workspace->real);
  for (const FoundGrant& grant : facts.grants) {
    if (grant.at.empty()) in_place_.insert(grant.source.real);
  }
}

void SettingsSite::show_named(const HostPath& file, const std::vector<NamedPath>& paths) {
  if (paths.empty() || policy.image || is_untrusted(file.real)) return;
  ToolchainFacts& toolchains = facts.toolchains;
  const size_t reads = toolchains.read.size(), caches = toolchains.caches.size();
  const std::string workspace = facts.workspace ? facts.workspace->real : "";
  add_named_paths(resolver, facts.caller, workspace, file.real, paths, toolchains);
  Strings& named = facts.settings.named_paths;
  for (const HostPath& path : std::span(toolchains.read).subspan(reads)) named.push_back(path.real);
  for (const HostPath& path : std::span(toolchains.caches).subspan(caches))
    named.push_back(path.real);
  note_places();
}

bool SettingsSite::shows(std::string_view path) const {
  return shows_in_place(path) || is_within_any(path, elsewhere_);
}

Proxies SettingsSite::proxies() const { return proxies_under(policy); }

const HostPath* SettingsSite::find_to_cover(const std::string& path) const {
  const HostPath& file = resolver.resolve(path);
  if (!file.is_file() || is_within_any(file.real, hidden_)) return nullptr;
  return facts.workspace && file.escapes(facts.workspace->real) ? nullptr : &file;
}

Strings SettingsSite::open_folders_passed(const HostPath& file) const {
  Strings folders;
  for (const Link& link : file.links) {
    for (auto folder = parent_path(link.path); folder.size() > 1; folder = parent_path(folder)) {
      if (writable_.contains(folder)) folders.emplace_back(folder);
    }
    // A home or /etc may be kept in git, but is no run's workspace.
    auto tree = find_working_tree(resolver, std::string(parent_path(link.path)));
    if (tree && why_never_fit(*tree, facts.caller, resolver).empty())
      folders.push_back(std::move(*tree));
  }
  return folders;
}

const HostPath* SettingsSite::find(const std::string& path) {
  const HostPath* file = find_to_cover(path);
  // Anyone may read what is in these stores.
  if (!file || granted_.contains(file->real) || is_within(file->real, "/nix/store") ||
      is_within(file->real, "/gnu/store")) {
    return file;
  }
  for (const auto& folder : open_folders_passed(*file)) {
    if (is_within(file->real, folder)) continue;
    if (not_followed_.insert(file->real).second) {
      say(concat(
          quote(path), " was left out, since a symlink that a command could have made leads ",
          "it out of ", quote(folder), "; if you made it, add --read ", shell_quote(file->real)));
    }
    return nullptr;
  }
  return file;
}

std::optional<std::string> SettingsSite::read_named(const HostPath& file) const {
  // A command that could make the symlink did not see these, though they lie beside it.
  if ((is_env_name(base_name(file.real)) || file.real.find("/.git/") != kNotFound) &&
      !open_folders_passed(file).empty()) {
    return std::nullopt;
  }
  if (is_within_any(file.real, credentials_)) return std::nullopt;
  auto text = read_if_regular(file.real);
  return text && !holds_a_key(*text) ? text : std::nullopt;
}

// ~/.config/pip is a credential as a whole, so a grant of that folder counts too.
bool SettingsSite::is_granted(const HostPath& file) const {
  const std::string folder(parent_path(file.real));
  return granted_.contains(file.real) ||
         (granted_.contains(folder) && credentials_.contains(folder));
}

bool SettingsSite::is_in_place(const HostPath& file) const {
  return shows_in_place(file.real) && !holes_.contains(file.real);
}

void SettingsSite::cover(const HostPath& file, const Rebuilt& rebuilt, bool is_users) {
  // The credentials list some by name, and one of those needs a cover in place of its mask.
  const bool is_listed =
      credentials_.contains(file.real) || credentials_.contains(parent_path(file.real));
  if (!seen_.insert(file.real).second || !(rebuilt.withholds || is_listed) || !shows(file.real))
    return;
  // Tools ship files that are nothing but comments, and stop if they cannot read them.
  if (!has_mounts && !is_users && !rebuilt.withholds_values) return;
  // The user's own files may lie in a repository that does not show.
  const auto tree = is_listed || !is_users
                        ? std::nullopt
                        : find_working_tree(resolver, std::string(parent_path(file.real)));
  if (tree && shows(*tree) && must_stay_as_tracked(resolver, file, rebuilt.withholds_values))
    return;
  if (granted_.contains(file.real)) facts.credentials.push_back(file);  // for a ceiling to judge
  if (is_granted(file)) return;
  if (!credentials_.contains(file.real)) facts.credentials.push_back(file);
  if (has_mounts) {
    facts.settings.covers.push_back({file, rebuilt.text});
  } else {
    holes_.insert(file.real);
  }
}

void SettingsSite::replace(const HostPath& file, std::string text) {
  if (!shows(file.real) || is_granted(file) || !seen_.insert(file.real).second) return;
  if (has_mounts && !must_stay_as_tracked(resolver, file, false))
    facts.settings.covers.push_back({file, std::move(text)});
}

bool SettingsSite::put_at(const std::string& wanted, const HostPath& file,
                          SettingsFacts::Copy copy) {
  const std::string& home = facts.caller.home;
  const bool is_at_home = is_within(wanted, home);
  SettingsFacts& settings = facts.settings;
  // Only in the home can these make a file, and they cannot remake the symlinks on the way.
  if (!has_mounts || policy.image) {
    const std::string at = is_at_home ? rebase_path(wanted, home, facts.home.real) : wanted;
    if (shows_in_place(at)) {
      const bool moves_home = !has_mounts && is_at_home && shows_in_place(facts.home.real);
      return !moves_home && &resolver.resolve(wanted) == &file && is_in_place(file);
    }
    if (!is_at_home || facts.state) return false;
    settings.copies.emplace(at, std::move(copy));
    return true;
  }
  const HostPath& folder = resolver.resolve(std::string(parent_path(wanted)));
  std::string at = join_path(folder.real, base_name(wanted));
  const HostPath* way = &folder;
  // A kept home takes the place of the host's, whatever is granted above it.
  const bool is_kept = facts.state && is_within(at, facts.home.real);
  if (is_kept && !granted_.contains(at)) return false;
  if (shows_in_place(at)) {
    way = &resolver.resolve(at);
    if (way->real != file.real) return false;
    at = file.real;
    settings.links.insert(settings.links.end(), folder.links.begin(), folder.links.end());
  }
  settings.links.insert(settings.links.end(), way->links.begin(), way->links.end());
  if (!shows_in_place(at) && !is_within_any(at, emptied_))
    settings.copies.emplace(at, std::move(copy));
  return true;
}

std::string SettingsSite::put_aside(std::string_view name, SettingsFacts::Copy copy) {
  if (has_mounts && granted_.contains("/run")) {
    throw Refusal(concat("the tools' settings go in ", kSpareSettingsFolder,
                         ", which a grant of /run covers"),
                  "grant only the part of /run that the command needs");
  }
  std::string path = concat(kSpareSettingsFolder, name);
  facts.settings.copies.insert_or_assign(path, std::move(copy));
  return path;
}

}  // namespace cordon
