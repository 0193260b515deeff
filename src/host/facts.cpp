#include "host/facts.hpp"

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "host/env_files.hpp"
#include "host/git/pointers.hpp"
#include "host/git/variables.hpp"
#include "host/hide_search.hpp"
#include "host/resolve.hpp"
#include "host/row_search.hpp"
#include "host/ssh_config.hpp"
#include "policy/hide_pattern.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

constexpr size_t kMostEnvFilesNamed = 5;

class Gatherer {
 public:
  Gatherer(const Policy& policy, Caller caller, Resolver& resolver)
      : policy_(policy), resolver_(resolver), facts_{std::move(caller)} {}

  HostFacts gather() && {
    const Caller& caller = facts_.caller;
    facts_.home = resolver_.resolve(caller.home);
    list_home(caller);
    // A daemon's home, such as /usr/sbin or /dev/null, must not become an empty folder.
    if (is_system_path(facts_.home.real) || (facts_.home.exists() && !facts_.home.is_folder()))
      facts_.home = resolver_.resolve("/home", caller.name);
    if (policy_.state) facts_.state = resolver_.resolve(state_root(caller), *policy_.state);
    if (policy_.workspace.path) {
      workspace_ = facts_.workspace.emplace(resolver_.resolve(*policy_.workspace.path)).real;
      facts_.git = inspect_git(resolver_, caller, workspace_, policy_.filesystem.write);
    }
    facts_.start_folder = resolver_.resolve(policy_.chdir.value_or(caller.folder));
    if (!policy_.image) {
      facts_.system = system_folders(resolver_);
      facts_.toolchains =
          find_toolchains(resolver_, caller, search_path(policy_, caller), workspace_);
    }
    add_grants();
    pass_git_variables(policy_, resolver_, facts_);
    add_granted_git(resolver_, facts_);
    add_hidden();
    const std::set<std::string> homes = other_homes();
    add_credentials(homes);
    find_settings(policy_, resolver_, homes, facts_);
    add_env_files();
    for (const auto& grant : facts_.grants) refuse_redirected(grant);
    facts_.special = find_special_files(policy_, facts_, resolver_);
    add_system_files();
    return std::move(facts_);
  }

 private:
  void list_home(const Caller& caller) {
    for (const char* folder : {"~", "$XDG_CONFIG_HOME", "$XDG_CACHE_HOME", "$XDG_DATA_HOME"})
      resolver_.list(caller.expand(folder));
  }

  const HostPath& resolve_grant(const std::string& path) {
    const HostPath& found = resolver_.resolve(path);
    if (found.escapes(workspace_)) {
      throw Refusal(
          concat(quote(path), " leaves the workspace through a symlink, to ", quote(found.real)),
          "if you trust that target, name it directly");
    }
    return found;
  }

  void add_grant(GrantKind kind, const std::string& path, const std::string& at = "") {
    const HostPath& source = resolve_grant(path);
    if (!source.exists()) {
      throw Refusal(concat("cannot grant ", quote(path), ": ", error_text(source.error)),
                    "create it, or correct the path");
    }
    const bool is_device = S_ISCHR(source.mode) || S_ISBLK(source.mode);
    const bool is_socket = S_ISSOCK(source.mode);
    const GrantKind wanted = is_device ? GrantKind::kDevice : GrantKind::kSocket;
    if ((is_device || is_socket) && kind != wanted) {
      throw Refusal(concat(quote(path), " is a ", is_device ? "device" : "socket"),
                    concat("grant it with ", is_device ? "--device" : "--socket"));
    }
    if (source.is_file() && (kind == GrantKind::kDevice || kind == GrantKind::kSocket)) {
      throw Refusal(concat(quote(path), " is an ordinary file"), "grant it with --read or --write");
    }
    facts_.grants.push_back({kind, source, at == path ? "" : at});
  }

  // The workspace chose where its symlinks lead, so they open nothing that is closed without them.
  void refuse_redirected(const FoundGrant& grant) const {
    const HostPath& source = grant.source;
    if (!source.passes_link_in(workspace_)) return;
    bool opens = grant.kind != GrantKind::kRead && policy_.workspace.mode != WorkspaceMode::kWrite;
    for (const auto* closed : {&facts_.git.folders, &facts_.git.controls, &facts_.credentials})
      opens = opens || is_within_any(source.real, *closed);
    if (opens) {
      throw Refusal(concat("a symlink in the workspace leads a grant to ", quote(source.real)),
                    "if you mean that path, name it directly");
    }
  }

  void add_grants() {
    const auto& files = policy_.filesystem;
    for (const auto& [path, at] : files.read) add_grant(GrantKind::kRead, path, at);
    for (const auto& [path, at] : files.write) add_grant(GrantKind::kWrite, path, at);
    for (const auto& path : files.sockets) add_grant(GrantKind::kSocket, path);
    for (const auto& path : files.devices) add_grant(GrantKind::kDevice, path);
    for (const auto& path : files.tmpfs) facts_.tmpfs.push_back(resolve_grant(path));
  }

  void add_mask(const std::string& path, std::vector<HostPath>& masks) {
    // The command could open a folder of its own that is closed now, so that folder is masked.
    const HostPath& found = resolver_.nearest_open(resolver_.resolve(path));
    if (found.exists()) {
      masks.push_back(found);
    } else if (found.error == ENOENT) {
      facts_.absent_masks.push_back(found);
    }
  }

  void add_hidden() {
    const Caller& caller = facts_.caller;
    SearchPlaces places{.top = facts_.workspace ? workspace_ : caller.folder};
    auto& moved = places.moved;
    for (const auto& grant : facts_.grants) {
      if (!grant.at.empty()) moved[grant.at] = grant.source.real;
    }
    if (facts_.workspace && policy_.workspace.at) moved[*policy_.workspace.at] = workspace_;
    if (facts_.state) moved[caller.home] = facts_.state->real;
    Strings patterns;
    for (const auto& value : policy_.filesystem.hide) {
      const std::string path = absolute_path(value, places.top, caller.home);
      if (is_hide_pattern(value, path)) patterns.push_back(value);
      add_mask(path, facts_.hidden);
      // The path may also be given as the command sees it.
      for (std::string_view at = path; !moved.empty() && at != "/"; at = parent_path(at)) {
        if (const auto grant = moved.find(at); grant != moved.end()) {
          add_mask(rebase_path(path, at, grant->second), facts_.hidden);
        }
      }
    }
    if (patterns.empty()) return;
    places.known = {places.top, policy_.workspace.path.value_or(""), caller.folder, caller.home};
    for (const auto& path : find_hidden_paths(patterns, places)) add_mask(path, facts_.hidden);
  }

  bool shows(const std::string& folder, bool as_writable) const {
    const auto shows_it = [&](const FoundGrant& grant) {
      return is_within(folder, grant.source.real) &&
             !(as_writable && grant.kind == GrantKind::kRead);
    };
    const bool workspace_counts = !as_writable || policy_.workspace.mode == WorkspaceMode::kWrite;
    return (workspace_counts && is_within(folder, workspace_)) ||
           std::ranges::any_of(facts_.grants, shows_it);
  }

  // Backups and swap files hold the same, and may come while the run lasts.
  void add_editors_copies(const std::string& file) {
    const std::string emacs = concat(parent_path(file), "/#", base_name(file), "#");
    for (const auto& copy : {file + "~", file + ".swp", emacs}) {
      if (resolver_.resolve(copy).links.empty()) add_mask(copy, facts_.credentials);
    }
  }

  void add_env_files() {
    for (const auto& folder :
         std::set{workspace_, facts_.caller.folder, facts_.start_folder.real}) {
      if (!shows(folder, /*as_writable=*/false)) continue;
      for (const HostPath& file : untracked_env_files(resolver_, folder)) {
        facts_.credentials.push_back(file);
        const auto is_it = [&](const FoundGrant& grant) { return grant.source.real == file.real; };
        if (std::ranges::any_of(facts_.grants, is_it)) continue;
        add_editors_copies(file.real);
        if (facts_.env_files.size() < kMostEnvFilesNamed &&
            !is_within_any(file.real, facts_.hidden))
          facts_.env_files.push_back(file);
      }
      // In a folder that both can write, nothing tells the host's new file from the command's.
      if (policy_.workspace.mode != WorkspaceMode::kCopy && shows(folder, /*as_writable=*/true))
        continue;
      for (const char* name : kUsualEnvFiles) {
        const HostPath& file = resolver_.resolve(folder, name);
        if (file.error == ENOENT) facts_.absent_masks.push_back(file);
      }
    }
    if (facts_.credentials.size() > kMostPaths) {
      throw Refusal("the workspace has more than 20,000 untracked .env files, each to be masked",
                    "remove some of them");
    }
  }

  void add_credential(const Caller& caller, std::string_view pattern) {
    if (!pattern.starts_with('$') || pattern.starts_with("$XDG_")) {
      return add_mask(caller.expand(pattern), facts_.credentials);
    }
    // Such a variable may hold a relative path, or a list as KUBECONFIG does.
    const std::string_view name = pattern.substr(1, pattern.find('/') - 1);
    const std::string_view value = caller.variable(name).value_or("");
    auto paths = split(value, ':');
    if (paths.size() > 1) paths.push_back(value);
    for (const auto path : paths) {
      const std::string full = concat(path, pattern.substr(name.size() + 1));
      const std::string absolute = absolute_path(full, caller.folder, caller.home);
      // /dev/null is how people switch one off.
      if (!S_ISCHR(resolver_.resolve(absolute).mode)) add_mask(absolute, facts_.credentials);
    }
  }

  // Root can be given other people's homes, and their credentials with them.
  std::set<std::string> other_homes() {
    const Caller& caller = facts_.caller;
    std::set<std::string> homes{caller.account_home, caller.sudo_home()};
    const auto add_homes_in = [&](const HostPath& shown) {
      if (caller.is_root && is_within("/home", shown.real)) {
        for (const auto& name : list_folder("/home")) homes.insert("/home/" + name);
      } else if (caller.is_root && is_within(shown.real, "/home")) {
        homes.insert(concat("/home/", split(shown.real, '/')[1]));
      }
      for (auto& home : homes_near(shown, caller, resolver_)) homes.insert(std::move(home));
    };
    if (facts_.workspace) add_homes_in(*facts_.workspace);
    for (const auto& grant : facts_.grants) add_homes_in(grant.source);
    homes.erase("");
    homes.erase(caller.home);
    return homes;
  }

  void add_credentials(const std::set<std::string>& homes) {
    // A credential that is saved during the run has to be masked then.
    const auto may_appear = [&](const HostPath& folder) {
      return shows(folder.real, /*as_writable=*/false) || folder.passes_link_in(workspace_) ||
             is_system_path(folder.real) || is_within_any(folder.real, facts_.toolchains.read);
    };
    const auto add_all = [&](const Caller& caller) {
      list_home(caller);
      RowSearch search(resolver_, tables::credentials(), may_appear);
      for (const auto row : search.add_for(caller).rows())
        add_credential(caller, tables::credential(row));
    };
    const Caller& caller = facts_.caller;
    add_all(caller);
    // Moving HOME or an XDG folder leaves the credentials at their usual places too.
    if (std::ranges::any_of(caller.environment, [](auto entry) {
          return entry.starts_with("XDG_") && entry.find("_HOME=") != kNotFound;
        })) {
      add_all({.home = caller.home});
    }
    for (const auto& home : homes) add_all({.home = home});
    add_mask(scratch_root(), facts_.credentials);
  }

  void add_system_files() {
    facts_.passwd = resolver_.resolve("/etc/passwd");
    facts_.group = resolver_.resolve("/etc/group");
    facts_.hosts = resolver_.resolve("/etc/hosts");
    facts_.resolv_conf = resolver_.resolve("/etc/resolv.conf");
    facts_.group_text = read_if_regular(facts_.group.real).value_or("");
    if (policy_.network.mode == NetworkMode::kHost) {
      facts_.resolv_conf_text = read_if_regular(facts_.resolv_conf.real).value_or("");
      for (const auto& name : list_folder("/sys/class/net"))
        facts_.interfaces.push_back(resolver_.resolve("/sys/class/net", name));
    }
    if (policy_.backend == BackendKind::kNative && !policy_.image)
      facts_.ssh_includes = read_ssh_includes(resolver_);
  }

  const Policy& policy_;
  Resolver& resolver_;
  HostFacts facts_;
  std::string workspace_;
};

}  // namespace

std::string search_path(const Policy& policy, const Caller& caller) {
  const auto& set = policy.environment.set;
  if (const auto given = set.find("PATH"); given != set.end()) return given->second;
  return std::string(caller.variable("PATH").value_or("/usr/local/bin:/usr/bin:/bin"));
}

HostFacts gather_facts(const Policy& policy, Caller caller, Resolver& resolver) {
  return Gatherer(policy, std::move(caller), resolver).gather();
}

}  // namespace cordon
