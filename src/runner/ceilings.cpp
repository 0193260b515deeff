#include "runner/ceilings.hpp"

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "host/resolve.hpp"
#include "policy/read.hpp"

namespace cordon {
namespace {

constexpr const char* kSystemCeiling = "/etc/cordon/ceiling.json";

// Compares one run with one ceiling, by what their paths turn out to be.
class Comparison {
 public:
  Comparison(Ceiling ceiling, const Policy& policy, HostFacts& facts, Resolver& resolver)
      : ceiling_(std::move(ceiling)),
        policy_(policy),
        facts_(facts),
        resolver_(resolver),
        workspace_(facts.workspace ? facts.workspace->real : "") {
    open_ceiling();
  }

  void check(const RunOptions& options) {
    check_ceiling(opened_policy(), ceiling_, guarded_paths());
    check_workspace();
    check_options(options);
    bind_toolchains();
  }

 private:
  const HostPath& open(const std::string& path) {
    const Caller& caller = facts_.caller;
    return resolver_.resolve(
        absolute_path(path, workspace_.empty() ? caller.folder : workspace_, caller.home));
  }

  void open_ceiling() {
    const auto make_real = [&](std::string& path) {
      const HostPath& found = open(path);
      // Whoever wrote the workspace could otherwise point an entry anywhere. No path lies in this.
      path = found.escapes(workspace_) ? "/dev/null/none" : found.real;
    };
    for_each_path(ceiling_.most, make_real);
    if (ceiling_.most.workspace.path) make_real(*ceiling_.most.workspace.path);
    for (auto* paths : {&ceiling_.toolchains, &ceiling_.cgroup_parents}) {
      if (*paths) std::for_each((*paths)->begin(), (*paths)->end(), make_real);
    }
  }

  // The resolver remembers, so these are the very paths that the plan is made from.
  Policy opened_policy() {
    Policy opened = policy_;
    for_each_path(opened, [&](std::string& path) { path = resolver_.resolve(path).real; });
    if (facts_.workspace) opened.workspace.path = workspace_;
    return opened;
  }

  Strings guarded_paths() const {
    Strings guarded{"/dev", "/proc", "/sys"};
    for (const auto* paths : {&facts_.credentials, &facts_.git.folders, &facts_.git.controls}) {
      for (const HostPath& path : *paths) guarded.push_back(path.real);
    }
    for (const auto& cleaned : facts_.git.cleaned) guarded.push_back(cleaned.first);
    return guarded;
  }

  // Unless the ceiling says where it may be, a workspace is one that the default could have been.
  void check_workspace() {
    if (workspace_.empty()) return;
    if (contains(split(workspace_, '/'), ".git") ||
        (!ceiling_.most.workspace.path &&
         !why_unfit(workspace_, facts_.caller, resolver_).empty())) {
      refuse_beyond(ceiling_, "the workspace " + quote(workspace_), "workspace.path");
    }
  }

  void check_options(const RunOptions& options) {
    for (const int number : options.keep_fds) {
      if (ceiling_.keep_fds && !contains(*ceiling_.keep_fds, static_cast<uint64_t>(number))) {
        refuse_beyond(ceiling_, concat("--keep-fd ", number), "keep_fds");
      }
    }
    if (options.cgroup_parent.empty() || !ceiling_.cgroup_parents) return;
    const std::string& parent = open(options.cgroup_parent).real;
    if (std::none_of(ceiling_.cgroup_parents->begin(), ceiling_.cgroup_parents->end(),
                     [&](const auto& allowed) { return is_within(parent, allowed); })) {
      refuse_beyond(ceiling_, "--cgroup-parent " + quote(parent), "cgroup_parents");
    }
  }

  std::set<std::string, std::less<>> allowed_toolchains() {
    std::set<std::string, std::less<>> allowed;
    const auto& files = ceiling_.most.filesystem;
    for (const auto* grants : {&files.read, &files.write}) {
      for (const Grant& grant : *grants) allowed.insert(grant.path);
    }
    if (ceiling_.toolchains) {
      allowed.insert(ceiling_.toolchains->begin(), ceiling_.toolchains->end());
      return allowed;
    }
    const Caller& caller = facts_.caller;
    const ToolchainFacts usual =
        find_toolchains(resolver_, caller, search_path(ceiling_.most, caller), workspace_);
    for (const auto* paths : {&usual.read, &usual.caches}) {
      for (const HostPath& path : *paths) allowed.insert(path.real);
    }
    for (const auto& setting : usual.settings) allowed.insert(setting.first.real);
    return allowed;
  }

  // What is on PATH is shown, so a policy that sets PATH could otherwise read any folder.
  void bind_toolchains() {
    if (!ceiling_.toolchains && !policy_.environment.set.contains("PATH")) return;
    const auto allowed = allowed_toolchains();
    const auto is_beyond = [&](const HostPath& part) {
      std::string_view path = part.real;
      while (path.size() > 1 && !allowed.contains(path)) path = parent_path(path);
      return !allowed.contains(path);
    };
    ToolchainFacts& found = facts_.toolchains;
    std::erase_if(found.read, is_beyond);
    std::erase_if(found.caches, is_beyond);
    std::erase_if(found.settings, [&](const auto& setting) { return is_beyond(setting.first); });
  }

  Ceiling ceiling_;
  const Policy& policy_;
  HostFacts& facts_;
  Resolver& resolver_;
  const std::string workspace_;
};

// Moving HOME must not move a mask off what it was meant to hide.
void mask_account_home(Policy& policy, const Policy& most, const Caller& caller) {
  if (caller.account_home.empty() || caller.account_home == caller.home) return;
  for (const auto& path : most.filesystem.hide) {
    if (path.starts_with("~/"))
      policy.filesystem.hide.push_back(caller.account_home + path.substr(1));
  }
}

}  // namespace

Ceiling load_ceiling(const std::string& path) {
  Ceiling ceiling = read_ceiling(JsonInput::parse(read_input(path), printable(path)), path);
  // Names are never looked up among the user's own policies.
  const std::string folder(parent_path(path));
  ceiling.most = with_extended(ceiling.most, {folder, current_caller().home, folder + "/policies"});
  const auto& workspace = ceiling.most.workspace.path;
  if (workspace && !workspace->starts_with('/') && !workspace->starts_with('~')) {
    throw Refusal(concat(quote(path), ": workspace.path is not an absolute path"),
                  "start it with / or ~");
  }
  return ceiling;
}

Ceilings::Ceilings(std::vector<Ceiling> given) : ceilings_(std::move(given)) {
  observe(kSystemCeiling, Aspect::kEntry);
  // One that is there but cannot be read refuses the run.
  struct stat status {};
  if (lstat(kSystemCeiling, &status) == 0 || (errno != ENOENT && errno != ENOTDIR)) {
    ceilings_.push_back(load_ceiling(kSystemCeiling));
  }
}

Policy Ceilings::impose(const Policy& request, const Caller& caller) const {
  if (ceilings_.empty()) return request;
  Policy policy = under_ceilings(with_extended(request, caller.policy_search()), ceilings_);
  for (const Ceiling& ceiling : ceilings_) mask_account_home(policy, ceiling.most, caller);
  return policy;
}

void Ceilings::enforce(const Policy& resolved, const RunOptions& options, HostFacts& facts,
                       Resolver& resolver) const {
  for (const Ceiling& ceiling : ceilings_)
    Comparison(ceiling, resolved, facts, resolver).check(options);
}

}  // namespace cordon
