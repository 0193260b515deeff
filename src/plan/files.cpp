#include <set>

#include "base/error.hpp"
#include "base/path_set.hpp"
#include "plan/accounts.hpp"
#include "plan/layout.hpp"
#include "plan/planner.hpp"
#include "plan/settings.hpp"

namespace cordon {
namespace {

constexpr const char* kCpuFolder = "/sys/devices/system/cpu";

using PathSet = std::set<std::string_view>;

PathSet real_paths(const std::vector<HostPath>& paths) {
  PathSet set;
  for (const auto& path : paths) set.insert(path.real);
  return set;
}

// Each part goes on top of those before it, so the order of the calls in plan() is the precedence.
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
    if (keeps_uid_zero()) shield_from_root();
    add_limit_view();
    follow(facts_.settings.links);
    plan_settings(facts_, layout_);
    add_masks();
    guard_git();
    for (const auto& file : facts_.special.privileged) make_read_only(file);
    add_generated_files();
    add_links();
    for (const auto& path : facts_.substitutes.read_only) {
      if (!layout_.at(path) && plain_provider(path)) layout_.put({path, Protect{}});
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

  // Last of all, so that masks and pins are laid on a substitute as on the folder that it replaces.
  void use_substitute(Rule& rule) const {
    const Substitutes& substitutes = facts_.substitutes;
    if (auto* overlay = std::get_if<CopyOnWrite>(&rule.action))
      overlay->layers = substitutes.layers;
    const auto git = private_git_.find(rule.target);
    const auto found = substitutes.folders.find(rule.target);
    const Substitute* substitute = git != private_git_.end()            ? git->second
                                   : found != substitutes.folders.end() ? &found->second
                                                                        : nullptr;
    const bool is_folder =
        std::holds_alternative<Show>(rule.action) || std::holds_alternative<Private>(rule.action);
    if (!substitute || !is_folder) return;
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

  void follow(const std::vector<Link>& links) {
    for (const Link& link : links) links_.emplace(link.path, link.target);
  }

  void bind(const HostPath& source, Access access, const std::string& at = "") {
    if (at.empty()) follow(source.links);
    layout_.put({at.empty() ? source.real : at,
                 Show{source.real, access, source.is_folder(), as_owner(source)}});
  }

  // Shows a host path without lending its owner's rights.
  void bind_public(const std::string& path, bool is_folder, bool optional) {
    if (keeps_uid_zero() && is_folder) {
      layout_.put({path, ShowPublic{path}, optional});
    } else {
      layout_.put({path, Show{path, Access::kRead, is_folder}, optional});
    }
  }

  void add_system() {
    for (const auto& folder : facts_.system) {
      follow(folder.links);
      if (!layout_.is_from_host(folder.real)) bind_public(folder.real, true, false);
    }
    // A spare uid has no keys, and a nested sandbox needs a /proc with nothing covered.
    layout_.put({"/proc", OwnProcesses{plan_.root != RootMethod::kMapped && !plan_.filter.nested}});
    if (!keeps_uid_zero()) bind_public(kCpuFolder, true, true);
    // sysfs takes no overlay, so uid 0 gets only the files that programs count CPUs by.
    for (const char* name : {"online", "possible", "present"}) {
      if (keeps_uid_zero()) bind_public(join_path(kCpuFolder, name), false, true);
    }
    for (const char* device : kUsualDevices) {
      layout_.put({device, Show{device, Access::kDevice, false}});
    }
    layout_.put({"/dev/pts", OwnTerminals{}});
    follow({{"/dev/ptmx", "pts/ptmx"},
            {"/dev/fd", "/proc/self/fd"},
            {"/dev/stdin", "/proc/self/fd/0"},
            {"/dev/stdout", "/proc/self/fd/1"},
            {"/dev/stderr", "/proc/self/fd/2"},
            {"/var/run", "/run"}});
  }

  void add_private_folders() {
    const Limit& shm = policy_.limits.shm;
    layout_.put({"/dev/shm", Private{01777, is_limited(shm) ? shm : std::nullopt}});
    layout_.put({"/tmp", Private{01777}});
    layout_.put({"/var/tmp", Private{01777}});
    layout_.put({"/run", Private{}});
    follow(facts_.home.links);
    if (facts_.state) {
      bind(*facts_.state, Access::kWrite, facts_.home.real);
      explicit_.insert(facts_.state->real);
    } else {
      layout_.put({facts_.home.real, Private{0700}});
    }
  }

  void add_grants(GrantKind kind) {
    for (const auto& grant : facts_.grants) {
      if (grant.kind != kind) continue;
      const bool writable =
          kind == GrantKind::kWrite || (kind == GrantKind::kSocket && grant.source.is_folder());
      bind(grant.source,
           kind == GrantKind::kDevice ? Access::kDevice
           : writable                 ? Access::kWrite
                                      : Access::kRead,
           grant.at);
      explicit_.insert(grant.source.real);
      if (grant.at.empty() && grant.source.real == "/") cover_host_devices();
    }
  }

  // A grant of the whole host is not one of its devices or of the kernel's controls.
  void cover_host_devices() {
    for (const char* folder : {"/dev", "/sys"}) {
      if (!layout_.at(folder)) layout_.put({folder, Hide{}, true});
    }
  }

  void add_workspace() {
    if (!facts_.workspace) return;
    const bool writable = policy_.workspace.mode == WorkspaceMode::kWrite;
    const bool copied = is_copied(facts_.workspace->real);
    bind(*facts_.workspace, writable || copied ? Access::kWrite : Access::kRead);
    if (facts_.workspace->real == "/") cover_host_devices();
    for (const auto& folder : facts_.git.folders) {
      if (is_within(folder.real, facts_.workspace->real) || explicit_.contains(folder.real))
        continue;
      bind(folder, writable && commits() ? Access::kWrite : Access::kRead);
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
    const HostPath& home = facts_.home;
    const Rule* above = layout_.provider(parent_path(home.real));
    const auto* grant = above ? std::get_if<Show>(&above->action) : nullptr;
    if (grant && grant->source == above->target && home.is_folder() &&
        std::holds_alternative<Private>(layout_.at(home.real)->action)) {
      bind(home, grant->access);
    }
  }

  void add_tmpfs() {
    for (const auto& folder : facts_.tmpfs) {
      follow(folder.links);
      layout_.put({folder.real, Private{}});
    }
  }

  // Whether a toolchain's part has to be mounted: nothing shows it yet, and nothing forbids it.
  bool wants(const HostPath& part) const {
    return !is_within_any(part.real, credentials_) && !is_within_any(part.real, emptied_) &&
           !contains(layout_.places_of(part.real), part.real);
  }

  void add_toolchains() {
    const ToolchainFacts& toolchains = facts_.toolchains;
    follow(toolchains.links);
    for (const auto& cache : toolchains.caches) {
      // A kept home has caches of its own.
      if (!wants(cache) || (facts_.state && is_within(cache.real, facts_.home.real))) continue;
      const HostPath& home = facts_.home;
      const bool shares = is_within(cache.real, home.real) && cache.device == home.device &&
                          cache.owner == home.owner;
      layout_.put(
          {cache.real, CopyOnWrite{cache.real, as_owner(cache), shares ? home.real : ""}, true});
    }
    std::map<std::string_view, const HostPath*> outermost_first;
    for (const auto& part : toolchains.read) outermost_first.emplace(part.real, &part);
    for (const auto& [real, part] : outermost_first) {
      if (!wants(*part)) continue;
      if (is_within(real, facts_.home.real) || (part->mode & S_IROTH) == 0) {
        bind(*part, Access::kRead);
      } else {
        bind_public(part->real, part->is_folder(), false);
      }
    }
  }

  void shield_from_root() {
    const RootExposure& exposure = kernel_.exposure;
    // A view shows one file system, so the mounts beneath it are shown one by one.
    for (const auto& mount : exposure.mounts) {
      const Rule* rule = layout_.provider(mount.real);
      if (!rule || rule->target == mount.real ||
          !std::holds_alternative<ShowPublic>(rule->action)) {
        continue;
      }
      if ((mount.mode & S_IROTH) != 0) {
        bind_public(mount.real, mount.is_folder(), true);
      } else {
        layout_.put({mount.real, Hide{}, true});
      }
    }
    // Their owner could write them, and a chmod would reach the host's /proc too.
    for (const auto& entry : exposure.proc_entries) layout_.put({entry.real, Protect{}, true});
    for (const auto& entry : exposure.proc_secrets) layout_.put({entry.real, Hide{}, true});
  }

  void add_limit_view() {
    for (Rule& rule : plan_limit_view(kernel_.limits, plan_.filter.nested)) {
      const Rule* holder = layout_.provider(rule.target);
      // A grant of /sys, or of a part of it, shows the host's.
      const bool granted = holder && holder->target != "/" && explicit_.contains(holder->target);
      if (!granted && !is_within_any(rule.target, hidden_)) layout_.put(std::move(rule));
    }
  }

  // Pointed elsewhere, they would leave the real file unguarded in the next run.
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
      if (!explicit_.contains(path)) masked.insert(path);
    }
    for (const auto* paths : {&facts_.hidden, &facts_.credentials}) {
      for (const HostPath& path : *paths) pin_links(path.links);
    }
    for (const auto& grant : facts_.grants) pin_links(grant.source.links);
    for (const auto path : masked) {
      for (auto& place : layout_.places_of(path)) layout_.put({std::move(place), Hide{}, true});
    }
  }

  bool commits() const { return policy_.workspace.git == GitAccess::kWrite; }

  // The step that shows the host's git data at `place` as it is, if one does.
  const Rule* plain_provider(const std::string& place) const {
    const Rule* rule = layout_.provider(place);
    const bool is_replaced = rule && (std::holds_alternative<GitView>(rule->action) ||
                                      private_git_.contains(rule->target));
    return is_replaced ? nullptr : rule;
  }

  void make_read_only(const HostPath& path) {
    if (explicit_.contains(path.real)) return;
    for (auto& place : layout_.places_of(path.real)) {
      // A copy's git data is thrown away, and `git mv` has to write it.
      if (layout_.at(place) || is_copied(path.real) || !plain_provider(place)) continue;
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
    if (!is_private && (!kernel_.has_git_views || commits() || is_granted_to_write(folder))) return;
    for (const auto& place : layout_.places_of(folder)) {
      const auto* shown = std::get_if<Show>(&layout_.provider(place)->action);
      if (is_private) {
        // Masks were laid on the host's folder, and stay where they are.
        private_git_[place] = &substitute->second;
        layout_.put({place, Show{folder, Access::kWrite}});
      } else if (shown && !is_copied(folder) && substitute == facts_.substitutes.folders.end()) {
        layout_.put({place, GitView{folder, shown->acts_as, entries}});
      }
    }
  }

  void guard_git() {
    pin_links(facts_.git.links);
    for (const auto& [folder, entries] : facts_.git.contents) replace_git_folder(folder, entries);
    const PathSet folders = real_paths(facts_.git.folders);
    for (const auto& folder : facts_.git.folders) {
      pin_links(folder.links);
      if (!commits() && !is_within_any(parent_path(folder.real), folders)) make_read_only(folder);
    }
    for (const auto& control : facts_.git.controls) {
      const bool opened = commits() || is_within_any(control.real, explicit_);
      if (opened || !is_within_any(control.real, folders)) make_read_only(control);
    }
    for (const auto& [path, text] : facts_.git.cleaned) {
      if (explicit_.contains(path)) continue;
      for (auto& place : layout_.places_of(path)) {
        if (plain_provider(place)) layout_.put({std::move(place), Generate{text}});
      }
    }
  }

  void generate(const HostPath& file, const std::optional<std::string>& text) {
    if (!text || explicit_.contains(file.real) || is_within_any(file.real, hidden_)) return;
    const Rule* rule = layout_.provider(file.real);
    const bool replaced = rule && rule->target == file.real && !layout_.is_from_host(file.real);
    const bool granted_over =
        layout_.is_from_host(file.real) && !contains(layout_.places_of(file.real), file.real);
    if (replaced || granted_over || (!file.exists() && layout_.is_from_host(file.real))) return;
    follow(file.links);
    layout_.put({file.real, Generate{*text}});
  }

  void add_generated_files() {
    generate(facts_.passwd, passwd_for(facts_, plan_.inside));
    generate(facts_.group, group_for(facts_, plan_.inside));
    if (plan_.own_network) {
      generate(facts_.hosts, concat("127.0.0.1 localhost ", plan_.hostname, "\n::1 localhost\n"));
      generate(facts_.resolv_conf, concat("nameserver ", kNameServer, "\n"));
    } else if (!layout_.is_from_host(facts_.resolv_conf.real)) {
      generate(facts_.resolv_conf, facts_.resolv_conf_text);
    }
  }

  // The symlinks by which the host reaches what is shown, where they do not show already.
  void add_links() {
    for (const auto& [path, target] : links_) {
      const Rule* rule = layout_.provider(path);
      const bool in_state = facts_.state && rule && rule->target == facts_.home.real;
      const bool is_free = !rule || in_state || std::holds_alternative<Private>(rule->action) ||
                           rule->target == "/dev";
      if (is_free && !layout_.at(path) && !layout_.has_steps_beneath(path)) {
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
  const PathSet emptied_ = real_paths(facts_.tmpfs);
  PathSet explicit_;  // granted by their exact path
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
