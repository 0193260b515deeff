#include "runner/ceilings.hpp"

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "host/resolve.hpp"
#include "policy/hide_pattern.hpp"
#include "policy/read.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

constexpr const char* kSystemCeiling = "/etc/cordon/ceiling.json";
constexpr const char* kNowhere = "/dev/null/none";  // no path lies in it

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
    // Another backend may be weaker, so it is a grant like any other.
    if (!ceiling_.most.backend) {
      const Policy nothing{.workspace = {.mode = WorkspaceMode::kNone}};
      ceiling_.most.backend = resolve_policy(nothing, facts.caller, resolver).policy.backend;
    }
  }

  void check(const RunOptions& options) {
    check_ceiling(opened_policy(), ceiling_, guarded_paths());
    check_workspace();
    check_options(options);
    check_own_files();
    bind_toolchains();
  }

 private:
  const HostPath& open(const std::string& path) {
    const Caller& caller = facts_.caller;
    return resolver_.resolve(
        absolute_path(path, workspace_.empty() ? caller.folder : workspace_, caller.home));
  }

  // Lists what any run under the ceiling may write, be it this one or an earlier one.
  Strings ever_writable() {
    const Policy& most = ceiling_.most;
    Strings folders;
    if (most.workspace.path) folders.push_back(open(*most.workspace.path).real);
    if (most.state) folders.push_back(open(join_path(state_root(facts_.caller), *most.state)).real);
    for (const Grant& grant : most.filesystem.write) folders.push_back(open(grant.path).real);
    for (const auto* paths : {&most.filesystem.sockets, &most.filesystem.devices}) {
      for (const auto& path : *paths) folders.push_back(open(path).real);
    }
    return folders;
  }

  void open_ceiling() {
    const Strings folders = ever_writable();
    const std::set<std::string_view> writable(folders.begin(), folders.end());
    const bool any_workspace =
        !ceiling_.most.workspace.path && ceiling_.most.workspace.mode != WorkspaceMode::kNone;
    const auto may_be_planted = [&](const Link& link) {
      for (auto folder = parent_path(link.path);; folder = parent_path(folder)) {
        if (writable.contains(folder)) return true;
        if (any_workspace && why_never_fit(folder, facts_.caller, resolver_).empty()) return true;
        if (folder.size() <= 1) return false;
      }
    };
    const auto make_real = [&](std::string& path) {
      const HostPath& found = open(path);
      // A command could otherwise point an entry anywhere.
      const bool is_void = std::any_of(found.links.begin(), found.links.end(), may_be_planted);
      path = is_void ? kNowhere : found.real;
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
    // A grant of a submodule's folder would let the command make a repository there.
    for (const auto& path : facts_.git.absent_controls) {
      if (base_name(path) == ".git") guarded.emplace_back(parent_path(path));
    }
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

  Strings writable_now() const {
    Strings paths;
    if (policy_.workspace.mode == WorkspaceMode::kWrite && facts_.workspace) {
      paths.push_back(workspace_);
      if (policy_.workspace.git == GitAccess::kWrite) {
        for (const HostPath& folder : facts_.git.folders) paths.push_back(folder.real);
      }
    }
    if (facts_.state) paths.push_back(facts_.state->real);
    for (const FoundGrant& grant : facts_.grants) {
      if (grant.kind != GrantKind::kRead) paths.push_back(grant.source.real);
    }
    return paths;
  }

  // Not every backend can keep one file of a writable folder as it is, so such a run is refused.
  void check_own_files() {
    const Strings writable = writable_now();
    Strings files = ceiling_.most.extends;
    files.push_back(ceiling_.origin);
    for (const auto& file : files) {
      const HostPath& found = resolver_.resolve(file);
      for (const auto& path : writable) {
        if (!is_within(found.real, path) && !found.passes_link_in(path)) continue;
        throw Refusal(concat("the command could rewrite the ceiling ", quote(file),
                             ", since it may write ", quote(path)),
                      "keep the ceiling outside the workspace and every write grant");
      }
    }
  }

  bool is_virtualenv(const HostPath& part) {
    return resolver_.resolve(part.real, "pyvenv.cfg").exists() ||
           resolver_.resolve(parent_path(part.real), "pyvenv.cfg").exists();
  }

  // Returns the caller's PATH, without the entries whose target the workspace chooses.
  std::string own_search_path() {
    const std::string whole = search_path(ceiling_.most, facts_.caller);
    Strings entries;
    for (const auto entry : split(whole, ':')) {
      const HostPath& bin = resolver_.resolve(std::string(entry));
      if (workspace_.empty() || !(is_within(bin.real, workspace_) || bin.escapes(workspace_))) {
        entries.emplace_back(entry);
      }
    }
    return join(entries, ":");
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
    allowed.insert(facts_.settings.named_paths.begin(), facts_.settings.named_paths.end());
    const Caller& caller = facts_.caller;
    const ToolchainFacts usual =
        find_toolchains(resolver_, caller, search_path(ceiling_.most, caller), workspace_);
    for (const auto* paths : {&usual.read, &usual.caches}) {
      for (const HostPath& path : *paths) {
        if (!is_virtualenv(path)) allowed.insert(path.real);
      }
    }
    // A symlink in the workspace may lead to an interpreter, but not to another project's packages.
    for (const HostPath& path : find_toolchains(resolver_, caller, own_search_path(), "").read) {
      if (is_virtualenv(path)) allowed.insert(path.real);
    }
    return allowed;
  }

  // What is on PATH is shown, so a policy that sets PATH could otherwise read any folder.
  void bind_toolchains() {
    ToolchainFacts& found = facts_.toolchains;
    if (!ceiling_.toolchains && !policy_.environment.set.contains("PATH") &&
        std::none_of(found.read.begin(), found.read.end(),
                     [&](const HostPath& part) { return is_virtualenv(part); })) {
      return;
    }
    const auto allowed = allowed_toolchains();
    const auto is_beyond = [&](const HostPath& part) {
      std::string_view path = part.real;
      while (path.size() > 1 && !allowed.contains(path)) path = parent_path(path);
      return !allowed.contains(path);
    };
    std::erase_if(found.read, is_beyond);
    std::erase_if(found.caches, is_beyond);
    std::erase_if(found.private_folders, is_beyond);
    std::erase_if(facts_.settings.copies, [&](const auto& copy) {
      return ceiling_.toolchains && !copy.second.source.empty() && is_beyond({copy.second.source});
    });
  }

  Ceiling ceiling_;
  const Policy& policy_;
  HostFacts& facts_;
  Resolver& resolver_;
  const std::string workspace_;
};

// Moving HOME must not move a mask off what it was meant to hide.
void mask_account_home(Policy& policy, const Policy& most, const Caller& caller) {
  if (std::none_of(most.filesystem.hide.begin(), most.filesystem.hide.end(),
                   [](const std::string& path) { return path.starts_with('~'); })) {
    return;
  }
  const std::string home = caller.home_of(caller.id.uid);
  if (home.empty() || home == caller.home) return;
  for (const auto& path : most.filesystem.hide) {
    if (path.starts_with("~/")) policy.filesystem.hide.push_back(home + path.substr(1));
  }
}

// Finds the folders besides the workspace that a ceiling's relative mask may be meant for.
std::set<std::string> anchors_of(const Policy& policy, const Policy& most, const Caller& caller,
                                 Resolver& resolver) {
  const auto workspace_of = [&](const Policy::Workspace& asked) {
    const auto path = resolve_policy({.workspace = asked}, caller, resolver).policy.workspace.path;
    return path ? resolver.resolve(*path).real : "";
  };
  const std::string chosen = workspace_of(policy.workspace);
  const std::string top =
      most.workspace.path
          ? resolver.resolve(absolute_path(*most.workspace.path, "/", caller.home)).real
          : "";
  std::set<std::string> anchors{top};
  if (!caller.folder.empty()) anchors.insert(workspace_of({}));
  // Every enclosing repository counts, because a command can make a new one further in.
  for (std::string folder = chosen; folder.size() > 1; folder = std::string(parent_path(folder))) {
    const bool in_top = !top.empty() && is_within(folder, top);
    if (in_top || resolver.resolve(folder, ".git").exists()) anchors.insert(folder);
  }
  anchors.erase("");
  anchors.erase(chosen);
  return anchors;
}

// Moving the workspace must not move a mask either.
void anchor_masks(Policy& policy, const Policy& most, const Caller& caller) {
  if (most.filesystem.hide.empty() && most.filesystem.protect.empty()) return;
  Resolver resolver;
  for (const auto& anchor : anchors_of(policy, most, caller, resolver)) {
    for (const auto masks : {&Policy::Filesystem::hide, &Policy::Filesystem::protect}) {
      for (const auto& mask : most.filesystem.*masks) {
        if (is_from_home(mask)) continue;
        std::string path = normal_path(join_path(anchor, mask));
        if (masks == &Policy::Filesystem::hide && is_hide_pattern(mask, path)) {
          policy.filesystem.hide.push_back(pattern_in(anchor, mask));
        }
        if (mask.starts_with('/')) continue;
        if (resolver.nearest_open(resolver.resolve(path)).exists()) {
          (policy.filesystem.*masks).push_back(std::move(path));
        }
      }
    }
  }
}

}  // namespace

Ceiling load_ceiling(const std::string& path) {
  Ceiling ceiling =
      read_ceiling(JsonInput::parse(read_input(path), printable(path), kMostPaths), path);
  Strings extended;
  // Names are never looked up among the user's own policies.
  const std::string folder(parent_path(path));
  ceiling.most = with_extended(
      ceiling.most, {folder, current_caller().home, folder + "/policies", nullptr, &extended});
  ceiling.most.extends = std::move(extended);
  const auto& workspace = ceiling.most.workspace.path;
  if (workspace && !workspace->starts_with('/') && !is_from_home(*workspace)) {
    throw Refusal(concat(quote(path), ": workspace.path is not an absolute path"),
                  "start it with / or ~/");
  }
  return ceiling;
}

Ceilings::Ceilings(std::vector<Ceiling> given) : ceilings_(std::move(given)) {
  observe(kSystemCeiling, Aspect::kEntry);
  // A system ceiling that exists but cannot be read refuses the run.
  struct stat status {};
  if (lstat(kSystemCeiling, &status) == 0 || (errno != ENOENT && errno != ENOTDIR)) {
    ceilings_.push_back(load_ceiling(kSystemCeiling));
  }
}

Policy Ceilings::impose(const Policy& request, const Caller& caller) const {
  if (ceilings_.empty()) return request;
  Policy policy = under_ceilings(with_extended(request, caller.policy_search()), ceilings_);
  for (const Ceiling& ceiling : ceilings_) {
    mask_account_home(policy, ceiling.most, caller);
    anchor_masks(policy, ceiling.most, caller);
  }
  return policy;
}

void Ceilings::enforce(const Policy& resolved, const RunOptions& options, HostFacts& facts,
                       Resolver& resolver) const {
  for (const Ceiling& ceiling : ceilings_)
    Comparison(ceiling, resolved, facts, resolver).check(options);
}

void Ceilings::require_readable(const std::string& file, const Policy& base) const {
  const Caller caller = current_caller();
  const Policy asked{.workspace = base.workspace, .filesystem = {.read = {{file, ""}}}};
  Resolver resolver;
  const Policy resolved = resolve_policy(impose(asked, caller), caller, resolver).policy;
  HostFacts facts = gather_facts(resolved, caller, resolver);
  enforce(resolved, {}, facts, resolver);
  const std::string& real = resolver.resolve(file).real;
  if (std::any_of(facts.hidden.begin(), facts.hidden.end(),
                  [&](const HostPath& hidden) { return is_within(real, hidden.real); })) {
    throw Refusal(concat("a ceiling hides ", quote(file)), "extend another file");
  }
}

Policy Ceilings::expand_request(Policy request, const Policy& base,
                                const PolicySearch& search) const {
  PolicySearch checked = search;
  checked.check_file = [&](const auto& file) {
    // Otherwise it could name /dev/stdin, which holds the other requests.
    if (struct stat status{}; stat(file.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
      throw Refusal(concat(quote(file), " is not a regular file"),
                    "put its fields in the request's policy");
    }
    if (!ceilings_.empty()) require_readable(file, base);
  };
  return with_extended(std::move(request), std::move(checked));
}

bool Ceilings::allow_writable_root() const {
  return std::ranges::all_of(ceilings_, has_writable_root, &Ceiling::most);
}

bool Ceilings::allow_secret(const std::string& host_name) const {
  return std::all_of(ceilings_.begin(), ceilings_.end(), [&](const Ceiling& ceiling) {
    const auto& most = ceiling.most.environment;
    return contains(most.pass, host_name) ||
           std::any_of(most.secrets.begin(), most.secrets.end(),
                       [&](const auto& secret) { return secret.second == host_name; });
  });
}

}  // namespace cordon
