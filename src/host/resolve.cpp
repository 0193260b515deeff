#include "host/resolve.hpp"

#include <unordered_set>

#include "base/error.hpp"
#include "base/path.hpp"
#include "host/git/variables.hpp"
#include "host/toolchains.hpp"
#include "policy/hide_pattern.hpp"
#include "policy/read.hpp"
#include "policy/request_rules.hpp"

namespace cordon {
namespace {

#ifdef __APPLE__
constexpr BackendKind kDefaultBackend = BackendKind::kSandboxExec;
#else
constexpr BackendKind kDefaultBackend = BackendKind::kNative;
#endif

void find_workspace(ResolvedPolicy& resolved, const Caller& caller, Resolver& resolver) {
  auto& workspace = resolved.policy.workspace;
  if (workspace.mode == WorkspaceMode::kNone) return workspace.path.reset();
  if (caller.folder.empty() && !(workspace.path && workspace.path->starts_with('/'))) {
    throw Refusal("the current folder has been deleted, or its path is too long",
                  "change to another folder");
  }
  if (workspace.path) {
    workspace.path = absolute_path(*workspace.path, caller.folder, caller.home);
    const HostPath& found = resolver.resolve(*workspace.path);
    if (!found.is_folder()) {
      throw Refusal(concat("cannot use ", quote(*workspace.path), " as the workspace: ",
                           error_text(found.exists() ? ENOTDIR : found.error)),
                    "give --workspace a folder that exists");
    }
    return;
  }
  auto tree = find_working_tree(resolver, caller.folder);
  if (const auto named = git_named_by_variables(resolver, caller, "/");
      named && named->is_tree_named && is_within(caller.folder, named->tree) &&
      why_unfit(named->tree, caller, resolver).empty())
    tree = named->tree;
  workspace.path = tree && why_unfit(*tree, caller, resolver).empty() ? *tree : caller.folder;
  if (const auto why = why_unfit(*workspace.path, caller, resolver); !why.empty()) {
    resolved.notice = concat("this run has no workspace, since ", quote(caller.folder), " is ", why,
                             "; start in a project, or name one with --workspace");
    workspace.path.reset();
    workspace.mode = WorkspaceMode::kNone;
  }
}

// Other programs keep their files and sockets in such a folder, and some obey whoever connects.
bool is_shared(const HostPath& folder, const Caller& caller, Resolver& resolver) {
  const std::string& path = folder.real;
  const std::string_view name = base_name(path);
  const bool is_tmuxs = name.starts_with("tmux-") && name.substr(5) == concat(folder.owner.uid);
  if ((folder.mode & S_ISVTX) != 0 || is_tmuxs || parent_path(path) == "/run/user") return true;

  const auto named_by = [&](std::string_view variable) {
    const std::string value(caller.variable(variable).value_or(""));
    return value.starts_with('/') ? resolver.resolve(value).real : "";
  };
  const std::string runtime = named_by("XDG_RUNTIME_DIR");
  if (path == runtime) return true;
  // Removable disks are mounted in /run/media.
  const bool is_runtime = (is_within(path, "/run") && !is_within(path, "/run/media")) ||
                          (!runtime.empty() && is_within(path, runtime));
  const bool holds_agent = parent_path(caller.variable("SSH_AUTH_SOCK").value_or("/")) == path ||
                           parent_path(caller.variable("TMUX").value_or("/")) == path;
  // A checkout may be open to all, as in CI and on a Windows drive, or lie in a runtime folder.
  return ((folder.mode & S_IWOTH) != 0 || is_runtime || holds_agent ||
          path == named_by("TMPDIR")) &&
         !is_working_tree(resolver, path);
}

template <typename Item, typename Key>
void drop_repeats(std::vector<Item>& items, Key key) {
  if (items.size() < 2) return;
  std::unordered_set<std::string> seen;
  std::erase_if(items, [&](const Item& item) { return !seen.insert(key(item)).second; });
}

void drop_repeats(Policy& policy) {
  auto& files = policy.filesystem;
  for (auto* grants : {&files.read, &files.write}) {
    drop_repeats(*grants, [](const Grant& grant) { return grant.path + '\0' + grant.at; });
  }
  for (auto* list : {&files.hide, &files.protect, &files.tmpfs, &files.sockets, &files.devices,
                     &policy.environment.pass, &policy.network.allow, &policy.network.allow_private,
                     &policy.network.deny, &policy.network.publish, &policy.syscalls.allow,
                     &policy.syscalls.deny}) {
    drop_repeats(*list, [](const std::string& item) { return item; });
  }
  drop_repeats(policy.network.rules, text_of);
  drop_repeats(policy.network.secrets, [](const HostSecret& secret) {
    return concat(secret.host, " ", secret.name, "=", secret.from);
  });
}

}  // namespace

Strings homes_near(const HostPath& folder, const Caller& caller, Resolver& resolver) {
  Strings homes{caller.account_home, caller.sudo_home()};
  const auto has = [&](std::string_view name) {
    return resolver.resolve(folder.real, name).exists();
  };
  // Asking for a home may start a program, so it takes a sign that the folder is no plain project.
  if (folder.is_folder() && has(".ssh")) {
    const std::string owners = caller.home_of(folder.owner.uid);
    homes.push_back(owners.empty() ? folder.real : owners);
  }
  if (folder.is_folder() && caller.account_home.empty()) {
    const bool is_own = folder.owner.uid == caller.id.uid;
    if (is_own ? base_name(folder.real) == caller.name || has(".profile") || has(".bashrc") ||
                     has(".cache")
               : !is_working_tree(resolver, folder.real)) {
      homes.push_back(caller.home_of(caller.id.uid));
    }
  }
  std::erase(homes, "");
  return homes;
}

std::string_view why_never_fit(std::string_view folder, const Caller& caller, Resolver& resolver) {
  if (folder == "/") return "the root folder";
  if (folder == "/home") return "above the home folders";
  for (const auto& home : {caller.home, caller.account_home, caller.sudo_home()}) {
    if (!home.empty() && is_within(resolver.resolve(home).real, folder)) {
      return "your home folder or above it";
    }
  }
  const bool holds_projects = is_within(folder, "/usr/src") || is_within(folder, "/usr/local/src");
  const bool is_system = is_system_path(folder) && !holds_projects &&
                         (is_within(folder, "/etc") || split(folder, '/').size() <= 2 ||
                          parent_path(folder) == "/usr/local") &&
                         !resolver.resolve(folder, ".git/HEAD").exists();
  if (is_system || folder == "/etc" || folder == "/dev" || folder == "/run" || folder == "/var" ||
      is_within(folder, "/proc") || is_within(folder, "/sys") || is_within(folder, "/boot")) {
    return "a system folder";
  }
  return "";
}

std::string_view why_unfit(std::string_view folder, const Caller& caller, Resolver& resolver) {
  if (const auto why = why_never_fit(folder, caller, resolver); !why.empty()) return why;
  const HostPath& found = resolver.resolve(std::string(folder));
  if (is_shared(found, caller, resolver)) return "shared with other programs";
  if (parent_path(folder) == "/home" && resolver.resolve(folder, ".ssh").exists()) {
    return "a user's home folder";
  }
  for (const auto& home : homes_near(found, caller, resolver)) {
    if (is_within(resolver.resolve(home).real, folder)) return "a user's home folder or above it";
  }
  return "";
}

ResolvedPolicy resolve_policy(const Policy& requested, const Caller& caller, Resolver& resolver) {
  ResolvedPolicy resolved{with_extended(requested, caller.policy_search())};
  Policy& policy = resolved.policy;
  validate(policy);
  validate_host_secrets(policy);
  find_workspace(resolved, caller, resolver);
  const std::string base = policy.workspace.path.value_or(caller.folder);
  Strings hide = std::exchange(policy.filesystem.hide, {});
  for_each_path(policy, [&](std::string& path) { path = absolute_path(path, base, caller.home); });
  for (std::string& value : hide) {
    std::string path = absolute_path(value, base, caller.home);
    if (!is_hide_pattern(value, path)) value = std::move(path);
    if (value.starts_with("~/")) value.replace(0, 1, caller.home);
  }
  policy.filesystem.hide = std::move(hide);
  drop_repeats(policy);

  if (!policy.workspace.mode) policy.workspace.mode = WorkspaceMode::kWrite;
  if (!policy.network.mode) policy.network.mode = NetworkMode::kNone;
  if (!policy.backend) policy.backend = kDefaultBackend;
  validate_root(policy);
  // Landlock cannot give this default, and refuses it where it is asked for by name.
  if (!policy.workspace.git && policy.backend != BackendKind::kLandlock)
    policy.workspace.git = GitAccess::kRead;
  return resolved;
}

std::string state_root(const Caller& caller) {
  return caller.expand("$XDG_STATE_HOME/cordon/homes");
}

}  // namespace cordon
