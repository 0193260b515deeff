#include "host/resolve.hpp"

#include <unordered_set>

#include "base/error.hpp"
#include "base/path.hpp"
#include "host/git.hpp"
#include "host/toolchains.hpp"
#include "policy/read.hpp"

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
  const auto tree = find_working_tree(resolver, caller.folder);
  workspace.path = tree && why_unfit(*tree, caller, resolver).empty() ? *tree : caller.folder;
  if (const auto why = why_unfit(*workspace.path, caller, resolver); !why.empty()) {
    resolved.notice = concat("this run has no workspace, since ", quote(caller.folder), " is ", why,
                             "; start in a project, or name one with --workspace");
    workspace.path.reset();
    workspace.mode = WorkspaceMode::kNone;
  }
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
                     &policy.network.publish, &policy.syscalls.allow, &policy.syscalls.deny}) {
    drop_repeats(*list, [](const std::string& item) { return item; });
  }
}

}  // namespace

std::string_view why_unfit(std::string_view folder, const Caller& caller, Resolver& resolver) {
  if (folder == "/") return "the root folder";
  if (parent_path(folder) == "/home" && caller.is_root &&
      resolver.resolve(folder, ".ssh").exists()) {
    return "a user's home folder";
  }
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

ResolvedPolicy resolve_policy(const Policy& requested, const Caller& caller, Resolver& resolver) {
  ResolvedPolicy resolved{with_extended(requested, caller.policy_search())};
  Policy& policy = resolved.policy;
  validate(policy);
  find_workspace(resolved, caller, resolver);
  const std::string base = policy.workspace.path.value_or(caller.folder);
  for_each_path(policy, [&](std::string& path) { path = absolute_path(path, base, caller.home); });
  drop_repeats(policy);

  if (!policy.workspace.mode) policy.workspace.mode = WorkspaceMode::kWrite;

  if (!policy.network.mode) policy.network.mode = NetworkMode::kNone;
  if (!policy.backend) policy.backend = kDefaultBackend;
  // Landlock cannot give this default, and refuses it where it is asked for by name.
  if (!policy.workspace.git && policy.backend != BackendKind::kLandlock)
    policy.workspace.git = GitAccess::kRead;
  return resolved;
}

std::string state_root(const Caller& caller) {
  return caller.expand("$XDG_STATE_HOME/cordon/homes");
}

}  // namespace cordon
