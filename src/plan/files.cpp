#include <set>

#include "base/error.hpp"
#include "base/path_set.hpp"
#include "plan/layout.hpp"
#include "plan/planner.hpp"

namespace cordon {
namespace {

// What runtimes and allocators read to learn the CPUs, the memory nodes and the page sizes.
constexpr std::array kMachineFolders{"/sys/devices/system", "/sys/kernel/mm"};
// ShowPublic does not work on sysfs, so uid 0 gets only these files of them.
constexpr std::array kMachineFiles{"/sys/devices/system/cpu/online",
                                   "/sys/devices/system/cpu/possible",
                                   "/sys/devices/system/cpu/present",
                                   "/sys/devices/system/node/online",
                                   "/sys/kernel/mm/transparent_hugepage/enabled",
                                   "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size"};
// A sysfs of the sandbox's own would say this of its loopback, and takes longer to make.
constexpr std::array<std::pair<const char*, const char*>, 5> kLoopbackFiles{
    {{"address", "00:00:00:00:00:00\n"},
     {"flags", "0x9\n"},
     {"mtu", "65536\n"},
     {"operstate", "unknown\n"},
     {"type", "772\n"}}};

using PathSet = std::set<std::string_view>;

PathSet real_paths(const std::vector<HostPath>& paths) {
  PathSet set;
  for (const auto& path : paths) set.insert(path.real);
  return set;
}

// These two give nothing where the host's file already fits. The new line goes first, because a
// look-up takes the first match.
std::optional<std::string> passwd_for(const HostFacts& facts, Identity inside) {
  const Caller& caller = facts.caller;
  const Strings account = account_fields(caller.passwd, inside.uid);
  if (const auto& own = facts.image_account) {
    if (!account.empty()) return {};
    return concat(own->name, ":x:", inside.uid, ":", inside.gid, "::", own->home, ":/bin/sh\n",
                  caller.passwd);
  }
  if (account.size() > 5 && (account[5] == caller.home || account[5] == facts.home.real)) return {};
  const bool home_fits = facts.home.real.find_first_of(":\n") == std::string::npos;
  return concat(account.empty() ? caller.name : account[0], ":x:", inside.uid, ":", inside.gid,
                "::", home_fits ? facts.home.real : "/tmp", ":/bin/sh\n", caller.passwd);
}

std::optional<std::string> group_for(const HostFacts& facts, Identity inside) {
  if (!account_fields(facts.group_text, inside.gid).empty()) return {};
  return concat(facts.image_account ? facts.image_account->name : facts.caller.name,
                ":x:", inside.gid, ":\n", facts.group_text);
}

// A rule replaces an earlier one for the same path, so the later calls in plan() take precedence.
class FilePlanner {
 public:
  FilePlanner(const Policy& policy, const HostFacts& facts, const KernelFacts& kernel,
              const Plan& plan)
      : policy_(policy), facts_(facts), kernel_(kernel), plan_(plan) {}

  std::vector<Rule> plan() && {
    add_system();
    add_private_folders();
    add_grants(GrantKind::kRead);
    add_workspace();
    for (const auto kind : {GrantKind::kWrite, GrantKind::kSocket, GrantKind::kDevice}) {
      add_grants(kind);
    }
    show_granted_home();
    add_tmpfs();
    add_toolchains();
    if (keeps_uid_zero()) restrict_uid_zero();
    add_limit_view();
    add_settings();
    add_masks();
    protect_git();
    for (const auto& file : facts_.special.privileged) make_read_only(file);
    add_generated_files();
    add_links();
    for (const auto& path : facts_.substitutes.read_only) {
      if (!layout_.at(path) && is_shown_directly(path)) layout_.put({path, Protect{}});
    }
    std::vector<Rule> rules = std::move(layout_).finish(plan_.filter.nested);
    for (Rule& rule : rules) use_substitute(rule);
    return rules;
  }

 private:
  bool keeps_uid_zero() const {
    return plan_.root == RootMethod::kShielded && plan_.outside.uid == 0;
  }

  std::optional<Identity> as_owner(const HostPath& path) const {
    if (plan_.root != RootMethod::kMapped || path.real == "/") return std::nullopt;
    return path.owner.uid == 0 ? facts_.caller.id : path.owner;
  }

  // This comes last, so that a substitute gets the masks and pins of the folder that it replaces.
  void use_substitute(Rule& rule) const {
    const Substitutes& substitutes = facts_.substitutes;
    if (auto* overlay = std::get_if<CopyOnWrite>(&rule.action))
      overlay->layers = substitutes.layers;
    const auto git = private_git_.find(rule.target);
    const auto found = substitutes.folders.find(rule.target);
    const Substitute* substitute = git != private_git_.end()            ? git->second
                                   : found != substitutes.folders.end() ? &found->second
                                                                        : nullptr;
    if (!substitute || !is_one_of<Show, Private>(rule.action)) return;
    const auto& [source, owner, layered] = *substitute;
    const auto acts_as = as_owner({.real = source, .owner = owner});
    if (layered) {
      rule.action = CopyOnWrite{source, acts_as, "", substitutes.layers, /*required=*/true};
    } else {
      rule.action = Show{source, Access::kWrite, true, acts_as};
    }
  }

  bool is_copied(std::string_view path) const {
    return facts_.workspace && is_within(path, facts_.workspace->real) &&
           facts_.substitutes.folders.contains(facts_.workspace->real);
  }

  void keep_links(const std::vector<Link>& links) {
    for (const Link& link : links) links_.emplace(link.path, link.target);
  }

  void show(const HostPath& source, Access access, const std::string& at = "") {
    if (at.empty()) keep_links(source.links);
    layout_.put({at.empty() ? source.real : at,
                 Show{source.real, access, source.is_folder(), as_owner(source)}});
  }

  // Shows a host path read-only, without giving the command its owner's rights.
  void show_public(const std::string& path, bool is_folder, bool optional) {
    const bool is_filtered = keeps_uid_zero() && is_folder;
    layout_.put({path,
                 is_filtered ? Action(ShowPublic{path}) : Show{path, Access::kRead, is_folder},
                 optional});
  }

  void add_system() {
    for (const auto& folder : facts_.system) {
      keep_links(folder.links);
      if (!layout_.is_from_host(folder.real)) show_public(folder.real, true, false);
    }
    // A spare uid has no keys, and a nested sandbox needs a /proc with nothing covered.
    layout_.put({"/proc", OwnProcesses{plan_.root != RootMethod::kMapped && !plan_.filter.nested}});
    if (keeps_uid_zero()) {
      for (const char* file : kMachineFiles) show_public(file, false, true);
    } else {
      for (const char* folder : kMachineFolders) show_public(folder, true, true);
      if (!facts_.interfaces.empty()) show_public("/sys/class/net", true, true);
      for (const HostPath& interface : facts_.interfaces) {
        if (interface.is_folder())
          show_public(std::string(parent_path(interface.real)), true, true);
      }
    }
    for (const char* device : kUsualDevices) {
      // A minimal container may lack one.
      layout_.put({device, Show{device, Access::kDevice, false}, true});
    }
    layout_.put({"/dev/pts", OwnTerminals{}});
    keep_links({{"/dev/ptmx", "pts/ptmx"},
                {"/dev/fd", "/proc/self/fd"},
                {"/dev/stdin", "/proc/self/fd/0"},
                {"/dev/stdout", "/proc/self/fd/1"},
                {"/dev/stderr", "/proc/self/fd/2"},
                {"/var/run", "/run"}});
  }

  void add_private_folders() {
    const Limit& shm = policy_.limits.shm;
    layout_.put({"/dev/shm", Private{01777, is_limited(shm) ? shm : std::nullopt}});
    if (has_writable_root(policy_)) return;  // it holds the rest
    layout_.put({"/tmp", Private{01777}});
    layout_.put({"/var/tmp", Private{01777}});
    layout_.put({"/run", Private{}});
    keep_links(facts_.home.links);
    if (facts_.state) {
      show(*facts_.state, Access::kWrite, facts_.home.real);
      named_.insert(facts_.state->real);
    } else {
      layout_.put({facts_.home.real, Private{0700}});
    }
  }

  void add_grants(GrantKind kind) {
    for (const auto& grant : facts_.grants) {
      if (grant.kind != kind) continue;
      const bool writable =
          kind == GrantKind::kWrite || (kind == GrantKind::kSocket && grant.source.is_folder());
      show(grant.source,
           kind == GrantKind::kDevice ? Access::kDevice
           : writable                 ? Access::kWrite
                                      : Access::kRead,
           grant.at);
      named_.insert(grant.source.real);
      if (grant.at.empty() && grant.source.real == "/") hide_host_devices();
    }
  }

  // A grant of the root folder does not include the host's devices or the kernel's controls.
  void hide_host_devices() {
    for (const char* folder : {"/dev", "/sys"}) {
      if (!layout_.at(folder)) layout_.put({folder, Hide{}, true});
    }
  }

  void add_workspace() {
    if (!facts_.workspace) return;
    const bool writable = policy_.workspace.mode == WorkspaceMode::kWrite;
    const bool copied = is_copied(facts_.workspace->real);
    show(*facts_.workspace, writable || copied ? Access::kWrite : Access::kRead);
    if (facts_.workspace->real == "/") hide_host_devices();
    for (const auto& folder : facts_.git.folders) {
      if (is_within(folder.real, facts_.workspace->real) || named_.contains(folder.real)) continue;
      show(folder, writable && may_commit() ? Access::kWrite : Access::kRead);
    }
    for (const auto& [target, source] : facts_.substitutes.read_only_sources) {
      const auto folder =
          std::find_if(facts_.git.folders.begin(), facts_.git.folders.end(),
                       [&from = source](auto& one) { return is_within(from, one.real); });
      const auto acts_as = folder == facts_.git.folders.end() ? std::nullopt : as_owner(*folder);
      layout_.put({target, Show{source, Access::kRead, true, acts_as}});
    }
  }

  // A grant of a folder above the home folder includes it.
  void show_granted_home() {
    if (has_writable_root(policy_)) return;
    const HostPath& home = facts_.home;
    const Rule* above = layout_.provider(parent_path(home.real));
    const auto* grant = above ? std::get_if<Show>(&above->action) : nullptr;
    if (grant && grant->source == above->target && home.is_folder() &&
        std::holds_alternative<Private>(layout_.at(home.real)->action)) {
      show(home, grant->access);
    }
  }

  void add_tmpfs() {
    for (const auto& folder : facts_.tmpfs) {
      keep_links(folder.links);
      layout_.put({folder.real, Private{}});
    }
  }

  // A toolchain's part needs a rule if nothing shows it yet and nothing forbids it.
  bool needs_rule(const HostPath& part) const {
    return !is_within_any(part.real, credentials_) && !is_within_any(part.real, tmpfs_) &&
           !contains(layout_.places_of(part.real), part.real);
  }

  void add_toolchains() {
    const ToolchainFacts& toolchains = facts_.toolchains;
    keep_links(toolchains.links);
    const bool has_mounts =
        policy_.backend != BackendKind::kLandlock && policy_.backend != BackendKind::kSandboxExec;
    for (const auto& folder : toolchains.private_folders) {
      if (has_mounts && !layout_.at(folder.real) && !is_within_any(folder.real, named_) &&
          !is_within(folder.real, facts_.home.real)) {
        layout_.put({folder.real, Private{}});
      }
    }
    for (const auto& cache : toolchains.caches) {
      // A kept home has caches of its own.
      if (!needs_rule(cache) || (facts_.state && is_within(cache.real, facts_.home.real))) continue;
      const HostPath& home = facts_.home;
      const bool shares = is_within(cache.real, home.real) && cache.device == home.device &&
                          cache.owner == home.owner;
      layout_.put(
          {cache.real, CopyOnWrite{cache.real, as_owner(cache), shares ? home.real : ""}, true});
    }
    std::map<std::string_view, const HostPath*> outermost_first;
    for (const auto& part : toolchains.read) outermost_first.emplace(part.real, &part);
    for (const auto& [real, part] : outermost_first) {
      if (!needs_rule(*part)) continue;
      if (is_within(real, facts_.home.real) || (part->mode & S_IROTH) == 0) {
        show(*part, Access::kRead);
      } else {
        show_public(part->real, part->is_folder(), false);
      }
    }
  }

  void restrict_uid_zero() {
    const RootExposure& exposure = kernel_.exposure;
    // ShowPublic covers one file system, so each mount beneath it needs a rule of its own.
    for (const auto& mount : exposure.mounts) {
      const Rule* rule = layout_.provider(mount.real);
      if (!rule || rule->target == mount.real ||
          !std::holds_alternative<ShowPublic>(rule->action)) {
        continue;
      }
      if ((mount.mode & S_IROTH) != 0) {
        show_public(mount.real, mount.is_folder(), true);
      } else {
        layout_.put({mount.real, Hide{}, true});
      }
    }
    // Uid 0 owns these, so it could write them, and its chmod would reach the host's /proc too.
    for (const auto& entry : exposure.proc_entries) layout_.put({entry.real, Protect{}, true});
    for (const auto& entry : exposure.proc_secrets) layout_.put({entry.real, Hide{}, true});
  }

  void add_limit_view() {
    for (Rule& rule : plan_limit_view(kernel_.limits, plan_.filter.nested)) {
      const Rule* holder = layout_.provider(rule.target);
      // A grant of /sys, or of a part of it, shows the host's.
      const bool granted = holder && holder->target != "/" && named_.contains(holder->target);
      if (!granted && !is_within_any(rule.target, hidden_)) layout_.put(std::move(rule));
    }
  }

  bool is_in_kept_home(const Rule* provider) const {
    return provider && facts_.state && provider->target == facts_.home.real;
  }

  // This comes before the masks, so that a settings file is shown rebuilt and is not hidden.
  void add_settings() {
    keep_links(facts_.settings.links);
    for (const auto& [file, text] : facts_.settings.covers) {
      if (is_within_any(file.real, hidden_)) continue;
      for (auto& place : layout_.places_of(file.real)) layout_.put({place, Generate{text}});
      // add_toolchains() has left it out, because it is among the credentials.
      const auto& parts = facts_.toolchains.read;
      if (std::ranges::count(parts, file.real, &HostPath::real) > 0 &&
          !layout_.is_from_host(file.real)) {
        layout_.put({file.real, Generate{text}});
      }
    }
    for (const auto& [path, copy] : facts_.settings.copies) {
      add_settings_copy(path, copy.text, copy.mode);
      // Other settings may name it by its own path, so it stays there too.
      if (facts_.image_account && is_within(path, facts_.home.real)) {
        add_settings_copy(rebase_path(path, facts_.home.real, facts_.image_account->home),
                          copy.text, copy.mode);
      }
    }
  }

  void add_settings_copy(const std::string& path, const std::string& text, mode_t mode) {
    const Rule* holder = layout_.provider(path);
    if (holder && holder->target == path) return;
    if (is_in_kept_home(holder)) {
      // That folder outlasts the sandbox, so the text is not written into it.
      layout_.put({path, Generate{text}});
    } else if (!layout_.is_from_host(path)) {
      layout_.put({path, Generate{text, mode}});
    }
  }

  // If the command pointed one of these elsewhere, the next run would protect the wrong file.
  void pin_links(const std::vector<Link>& links) {
    for (const Link& link : links) {
      if (!is_copied(link.path)) layout_.pin_link(link.path);
    }
  }

  void add_masks() {
    if (facts_.workspace && is_within_any(facts_.workspace->real, hidden_)) {
      throw Refusal(concat("the workspace ", quote(facts_.workspace->real), " is hidden"),
                    "hide something inside or beside it, or use --workspace-mode none");
    }
    layout_.remove_sources([&](const auto& source) { return is_within_any(source, hidden_); });
    PathSet masked = hidden_;
    masked.merge(real_paths(facts_.special.endpoints));
    for (const auto path : credentials_) {
      if (!named_.contains(path)) masked.insert(path);
    }
    for (const auto* paths : {&facts_.hidden, &facts_.credentials}) {
      for (const HostPath& path : *paths) pin_links(path.links);
    }
    for (const auto& grant : facts_.grants) pin_links(grant.source.links);
    for (const auto path : masked) {
      for (auto& place : layout_.places_of(path)) layout_.put({std::move(place), Hide{}, true});
    }
  }

  bool may_commit() const { return policy_.workspace.git == GitAccess::kWrite; }

  // Tells whether a rule shows `place`, and not through a git view or a private git folder.
  bool is_shown_directly(const std::string& place) const {
    const Rule* rule = layout_.provider(place);
    return rule && !is_one_of<GitView>(rule->action) && !private_git_.contains(rule->target);
  }

  void make_read_only(const HostPath& path) {
    if (named_.contains(path.real)) return;
    for (auto& place : layout_.places_of(path.real)) {
      // A copy's git data is thrown away, and `git mv` has to write it.
      if (layout_.at(place) || is_copied(path.real) || !is_shown_directly(place)) continue;
      layout_.put({std::move(place), Protect{}});
    }
  }

  bool is_granted_to_write(const std::string& path) const {
    return std::any_of(facts_.grants.begin(), facts_.grants.end(), [&](const FoundGrant& grant) {
      return grant.kind == GrantKind::kWrite && grant.source.real == path;
    });
  }

  // Puts a private folder, or a view, in place of a git folder wherever that shows.
  void replace_git_folder(const std::string& folder, const std::vector<GitEntry>& entries) {
    const auto substitute = facts_.substitutes.folders.find(folder);
    const bool is_private =
        substitute != facts_.substitutes.folders.end() && !substitute->second.layered;
    const bool is_open = (may_commit() && !named_.contains(folder)) || is_granted_to_write(folder);
    if (!is_private && (!kernel_.has_git_views || is_open)) return;
    for (const auto& place : layout_.places_of(folder)) {
      const auto* shown = std::get_if<Show>(&layout_.provider(place)->action);
      if (is_private) {
        // use_substitute() swaps the source later, so that the masks beneath stay in place.
        private_git_[place] = &substitute->second;
        layout_.put({place, Show{folder, Access::kWrite}});
      } else if (shown && !is_copied(folder) && substitute == facts_.substitutes.folders.end()) {
        layout_.put({place, GitView{folder, shown->acts_as, entries}});
      }
    }
  }

  void protect_git() {
    pin_links(facts_.git.links);
    for (const auto& [folder, entries] : facts_.git.contents) replace_git_folder(folder, entries);
    for (const auto& [folder, entries] : facts_.git.granted) replace_git_folder(folder, entries);
    keep_links(facts_.git.granted_links);
    if (const auto& index = facts_.git.named_index) {
      const Rule* rule = layout_.provider(index->real);
      if (rule && is_one_of<GitView>(rule->action)) show(*index, Access::kRead);
    }
    const PathSet folders = real_paths(facts_.git.folders);
    for (const auto& folder : facts_.git.folders) {
      pin_links(folder.links);
      if (!may_commit() && !is_within_any(parent_path(folder.real), folders))
        make_read_only(folder);
    }
    for (const auto& control : facts_.git.controls) {
      const bool opened = may_commit() || is_within_any(control.real, named_);
      if (opened || !is_within_any(control.real, folders)) make_read_only(control);
    }
    for (const auto& [path, text] : facts_.git.cleaned) {
      if (named_.contains(path)) continue;
      for (auto& place : layout_.places_of(path)) {
        if (is_shown_directly(place)) layout_.put({std::move(place), Generate{text}});
      }
    }
  }

  void generate(const HostPath& file, const std::optional<std::string>& text) {
    if (!text || named_.contains(file.real) || is_within_any(file.real, hidden_)) return;
    const Rule* rule = layout_.provider(file.real);
    const bool replaced = rule && rule->target == file.real && !layout_.is_from_host(file.real);
    const bool granted_over =
        layout_.is_from_host(file.real) && !contains(layout_.places_of(file.real), file.real);
    if (replaced || granted_over || (!file.exists() && layout_.is_from_host(file.real))) return;
    keep_links(file.links);
    layout_.put({file.real, Generate{*text}});
  }

  void describe_loopback() {
    for (const auto& [name, text] : kLoopbackFiles) {
      const std::string path = join_path("/sys/class/net/lo", name);
      const Rule* holder = layout_.provider(path);
      const bool is_free = !holder || (holder->target == "/sys" && is_one_of<Hide>(holder->action));
      if (is_free && !is_within_any(path, hidden_)) layout_.put({path, Generate{text, 0444}});
    }
  }

  void add_generated_files() {
    for (const auto& [path, text] : facts_.ssh_includes) {
      // A copy takes the place only of a file that shows anyway, and is read-only.
      const Rule* rule = layout_.provider(path);
      const auto* shown = rule ? std::get_if<Show>(&rule->action) : nullptr;
      if (shown && shown->access == Access::kRead && shown->source == rule->target)
        layout_.put({path, Generate{text}, true});
    }
    if (plan_.own_network && policy_.backend == BackendKind::kNative) describe_loopback();
    generate(facts_.passwd, passwd_for(facts_, plan_.inside));
    generate(facts_.group, group_for(facts_, plan_.inside));
    if (plan_.own_network) {
      generate(facts_.hosts, concat("127.0.0.1 localhost ", plan_.hostname, "\n::1 localhost\n"));
      generate(facts_.resolv_conf, concat("nameserver ", kNameServer, "\n"));
    } else if (!layout_.is_from_host(facts_.resolv_conf.real)) {
      generate(facts_.resolv_conf, facts_.resolv_conf_text);
    }
  }

  // Recreates the host's symlinks that lead to shown paths, unless they are shown themselves.
  void add_links() {
    for (const auto& [path, target] : links_) {
      const Rule* rule = layout_.provider(path);
      const bool is_free = !rule || is_in_kept_home(rule) || is_one_of<Private>(rule->action) ||
                           rule->target == "/dev";
      if (is_free && !layout_.at(path) && !layout_.has_rules_beneath(path)) {
        layout_.put({path, Symlink{target}});
      }
    }
  }

  const Policy& policy_;
  const HostFacts& facts_;
  const KernelFacts& kernel_;
  const Plan& plan_;
  const PathSet hidden_ = real_paths(facts_.hidden);
  const PathSet credentials_ = real_paths(facts_.credentials);
  const PathSet tmpfs_ = real_paths(facts_.tmpfs);
  PathSet named_;  // the paths that a grant names exactly
  std::map<std::string, std::string> links_;
  std::map<std::string, const Substitute*> private_git_;  // by the path inside
  Layout layout_;
};

}  // namespace

std::vector<Rule> plan_files(const Policy& policy, const HostFacts& facts,
                             const KernelFacts& kernel, const Plan& plan) {
  return FilePlanner(policy, facts, kernel, plan).plan();
}

}  // namespace cordon
