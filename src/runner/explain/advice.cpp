#include "runner/explain/advice.hpp"

#include <fnmatch.h>

#include <csignal>

#include "base/file.hpp"
#include "base/path_set.hpp"
#include "network/proxy/handover.hpp"
#include "policy/hosts.hpp"
#include "policy/tables.hpp"
#include "runner/explain/variables.hpp"

namespace cordon {
namespace {

// Programs look for these as a matter of course, and carry on without them.
constexpr std::string_view kOrdinarySearches =
    "/sys /sys/* /run/systemd* /var/run/systemd* /var/cache/man* /var/cache/fontconfig* "
    "/var/cache/ldconfig* /var/mail* /.dockerenv /run/.containerenv "
    "*/__pycache__ */__pycache__/* /tmp/hsperfdata_* /tmp/.X11-unix* "
    "~/.cache ~/.cache/fontconfig* ~/.config ~/.local ~/.local/share ~/.local/state ~/.gitconfig "
    "~/.config/git ~/.config/git/* ~/.bash* ~/.profile ~/.z* ~/.inputrc ~/.terminfo* ~/.curlrc "
    "~/.wgetrc ~/.*_history ~/.npm ~/.npm/* ~/.cargo/.* ~/.config/go/telemetry*";
// The C library asks these services, and has another way.
constexpr std::string_view kOrdinarySockets =
    "/dev/log */run/nscd* /var/lib/sss* */run/systemd/userdb* */run/systemd/journal* "
    "*/run/systemd/resolve*";
// A program can usually do without a cache, though some keep what they downloaded in one.
constexpr std::string_view kCaches = "/var/cache ~/.cache/*";

// Whoever connects to one of these can run programs on the host.
constexpr std::string_view kControlSockets =
    "*/docker.sock */podman.sock */containerd.sock */crio.sock */buildkitd.sock */libvirt*-sock "
    "*/lxd/unix.socket */incus/unix.socket */snapd.socket */run/systemd/* */.X11-unix/* "
    "*/wayland-[0-9] */tmux-*/* */dbus/* */run/user/*/bus */run/user/*/systemd/*";

// Beyond policies/credentials.json: what is named like a secret, or answers for one.
constexpr std::string_view kLikelyCredentials =
    "*/.env */.env.* *.pem *.key *.p12 *.pfx *.jks *.keystore *.kdbx */id_rsa* */id_ecdsa* "
    "*/id_ed25519* */credentials */credentials[./]* */secret */secrets */secrets[./]* */.secrets* "
    "*[/._-]token *[/._-]token.json *[/._-]tokens.json */auth.json */.netrc */.npmrc */.pypirc "
    "*/.ssh */.ssh/* */.gnupg* */.aws* */ssh-*/agent.* "
    "*/dbus/* /run/user /run/user/* /var/run/user*";

// A write here would have the host run the command's code.
constexpr std::string_view kHostControls =
    "/etc /etc/* /boot* */.git/hooks* */.git/config* ~ ~/.*rc ~/bin ~/bin/* ~/.local "
    "~/.local/share ~/.local/bin* "
    "~/.config ~/.config/autostart* ~/.config/systemd* ~/.config/environment.d* ~/.config/git* "
    "~/.config/fish* ~/.local/share/applications* ~/.local/share/systemd*";

// They hold too much that is unrelated to be anyone's narrowest grant.
constexpr std::string_view kTooWide =
    "/ /home /root /var /var/lib /run /var/run /dev /tmp /var/tmp";

using PathSet = std::set<std::string_view>;

PathSet real_paths(const std::vector<HostPath>& paths) {
  PathSet set;
  for (const HostPath& path : paths) set.insert(path.real);
  return set;
}

class Adviser {
 public:
  Adviser(const Attempts& observed, const Receipt& receipt, const Policy& policy,
          const HostFacts& facts)
      : observed_(observed), receipt_(receipt), policy_(policy), facts_(facts) {}

  std::vector<Advice> advise() && {
    for (const auto& [path, attempt] : observed_.paths) {
      const bool is_ordinary = matches(path, kOrdinarySockets) ||
                               (attempt.use != Use::kConnect && matches(path, kOrdinarySearches));
      if (!is_ordinary && !observed_.made.contains(path)) add_path(path, attempt);
    }
    add_abstract_sockets();
    add_grants();
    add_hosts();
    add_special_modes();
    for (const auto& [name, error] : observed_.calls) add_call(name, error);
    const auto* signaled = std::get_if<Signaled>(&receipt_.outcome);
    if (signaled && signaled->signal == SIGSYS && !contains(policy_.syscalls.allow, "@32bit")) {
      likely_.push_back({"syscall", "a 32-bit system call", {"--allow-syscall", "@32bit"}});
    }
    const bool failed = exit_status(receipt_.outcome) != 0;
    if (failed) {
      if (likely_.empty()) likely_ = std::move(unlikely_);
      likely_.insert(likely_.end(), withheld_.begin(), withheld_.end());
    }
    for (auto& [name, is_named, is_secret] :
         withheld_variables(observed_, receipt_, facts_.caller)) {
      if (!is_named && !failed) continue;
      const Strings option = is_named && !is_secret ? Strings{"--env", name} : Strings();
      likely_.push_back({"variable", std::move(name), option, /*is_guess=*/!is_named});
    }
    return std::move(likely_);
  }

 private:
  bool matches(const std::string& path, std::string_view patterns) const {
    const std::string& home = facts_.caller.home;
    const std::string short_path = is_within(path, home) ? "~" + path.substr(home.size()) : path;
    return std::ranges::any_of(split(patterns, ' '), [&](std::string_view pattern) {
      const std::string& text = pattern.starts_with('~') ? short_path : path;
      return fnmatch(std::string(pattern).c_str(), text.c_str(), 0) == 0;
    });
  }

  bool in_workspace(const std::string& path) const {
    return facts_.workspace && is_within(path, facts_.workspace->real);
  }

  // Tools look for their settings in each folder from the current one upwards.
  bool is_upward_search(const std::string& path) const {
    if (!facts_.workspace || in_workspace(path)) return false;
    const std::string_view folder = parent_path(path);
    const std::string_view name = base_name(path);
    return is_within(facts_.workspace->real, folder) && folder != facts_.home.real &&
           (name.starts_with('.') || name == "node_modules" || name.ends_with(".toml") ||
            name.ends_with(".json") || name.ends_with(".ini") || name.ends_with(".cfg"));
  }

  void add_path(const std::string& asked, Attempt attempt) {
    const Use use = attempt.use;
    const Obstacle obstacle = attempt.obstacle;
    if (obstacle == Obstacle::kImage || obstacle == Obstacle::kEmptyFolderOfImage) {
      return add_image_write(asked, attempt);
    }
    const HostPath& found = resolver_.resolve(asked);
    const bool writes = use >= Use::kMakeFolder;
    if (!writes && !found.exists()) return;
    // The host refuses it too.
    if (use == Use::kRead && access(found.real.c_str(), R_OK) < 0 &&
        access(found.real.c_str(), X_OK) < 0) {
      return;
    }
    // A symlink in the workspace cannot be granted, only what it leads to.
    const std::string& path = in_workspace(asked) || is_system_path(asked) ? found.real : asked;
    const char* kind = writes ? "write" : "path";
    const auto is_granted_socket = [&](const FoundGrant& grant) {
      return grant.kind == GrantKind::kSocket && is_within(found.real, grant.source.real);
    };
    if (S_ISSOCK(found.mode) && std::ranges::any_of(facts_.grants, is_granted_socket)) return;
    if (S_ISSOCK(found.mode) &&
        (matches(path, kControlSockets) || matches(found.real, kControlSockets))) {
      withheld_.push_back({"path", path + ", a socket that gives control of the host"});
    } else if (is_within_any(found.real, credentials_) || S_ISBLK(found.mode) ||
               matches(path, kLikelyCredentials) || matches(found.real, kLikelyCredentials) ||
               facts_.caller.variable("SSH_AUTH_SOCK") == path) {
      if (found.exists()) withheld_.push_back({kind, path + ", which may be a credential"});
    } else if (is_within_any(found.real, hidden_)) {
      withheld_.push_back({kind, path + ", which the policy hides"});
    } else if (obstacle == Obstacle::kOwnerOnly) {
      withheld_.push_back({kind, path + ", which not every user may read"});
    } else if (obstacle == Obstacle::kMountPoint && !is_within_any(found.real, git_folders_)) {
      withheld_.push_back({kind, asked + ", which is mounted by itself and cannot be replaced"});
    } else if (S_ISSOCK(found.mode) && !writes) {
      likely_.push_back({"path", path, {"--socket", path}});
    } else if (S_ISCHR(found.mode)) {
      (use == Use::kLook ? unlikely_ : likely_).push_back({"path", path, {"--device", path}});
    } else if (writes) {
      add_write(path, found, attempt);
    } else if (use == Use::kAskToWrite) {
      if (!in_workspace(path) && !is_system_path(path) && !matches(found.real, kHostControls) &&
          !is_too_wide(found) && !holds_programs(found) && access(path.c_str(), W_OK) == 0 &&
          !matches(found.real, "*/.git */.git/*")) {
        unlikely_.push_back({"write", path, {"--write", path}});
      }
    } else if (use != Use::kConnect && !in_workspace(path) && !is_system_path(path)) {
      add_read(path, found);
    }
  }

  bool is_too_wide(const HostPath& place) const {
    return matches(place.real, kTooWide) || is_within(facts_.home.real, place.real);
  }

  void add_grant(const std::string& place, Advice advice) {
    if (!matches(place, kCaches)) {
      grants_.insert_or_assign(place, std::move(advice));
    } else if (!is_in_own_cache(place) && options_.insert(advice.option).second) {
      unlikely_.push_back(std::move(advice));
    }
  }

  // A command that makes its cache anew has no need of the host's.
  bool is_in_own_cache(std::string_view path) const {
    for (; matches(std::string(path), kCaches); path = parent_path(path)) {
      if (observed_.made.contains(path)) return true;
    }
    return false;
  }

  void add_read(const std::string& path, const HostPath& found) {
    if (is_too_wide(found)) return;
    if (is_upward_search(path)) return unlikely_.push_back({"path", path, {"--read", path}});
    add_grant(path, {"path", path, {"--read", path}});
  }

  // A private folder would cover what the image has in its place.
  void add_image_write(const std::string& path, Attempt attempt) {
    if (attempt.use == Use::kAskToWrite) return;
    const std::string what = path + ", which is in the read-only image";
    const bool is_empty = attempt.obstacle == Obstacle::kEmptyFolderOfImage;
    if (!is_empty && attempt.use != Use::kMakeFolder) return withheld_.push_back({"write", what});
    if (!is_empty) return add_private_folder(path, what, attempt);
    const std::string place(parent_path(path));
    add_grant(place, {"write", what, {"--tmpfs", place}});
  }

  // --tmpfs makes its folder, and a bare mkdir fails if that is there already.
  void add_private_folder(const std::string& path, const std::string& what, Attempt attempt) {
    if (!attempt.takes_existing && !attempt.has_bare_parent) {
      return withheld_.push_back(
          {"write", what + "; --tmpfs can make that folder, if the command then uses mkdir -p"});
    }
    const std::string place(attempt.takes_existing ? path : parent_path(path));
    add_grant(place, {"write", what, {"--tmpfs", place}});
  }

  void add_special_modes() {
    for (const auto& [path, bits] : observed_.special_modes) {
      if ((bits & S_ISUID) != 0) {
        withheld_.push_back(
            {"syscall", "chmod u+s of " + path + ", which is never allowed to root"});
      } else {
        add_once({"syscall", "chmod g+s of " + path, {"--allow-syscall", "@setgid"}});
      }
    }
  }

  void add_abstract_sockets() {
    if (observed_.abstract_sockets.empty()) return;
    const Fd table(open("/proc/self/net/unix", O_RDONLY | O_CLOEXEC));
    const std::string bound = table ? read_all(table.get()) : "";
    for (const auto& name : observed_.abstract_sockets) {
      if (bound.find(concat(" ", name, "\n")) == kNotFound) continue;
      withheld_.push_back({"path", name + ", an abstract socket"});
    }
  }

  bool holds_programs(const HostPath& place) {
    const auto entries = split(facts_.caller.variable("PATH").value_or(""), ':');
    return !in_workspace(place.real) && std::ranges::any_of(entries, [&](auto entry) {
      return is_within(resolver_.resolve(std::string(entry)).real, place.real);
    });
  }

  void add_write(const std::string& path, const HostPath& found, Attempt attempt) {
    const Use use = attempt.use;
    const bool in_place = use == Use::kChange && found.exists();
    const std::string place(in_place ? path : parent_path(path));
    const HostPath& real_place = resolver_.resolve(place);
    const bool wants_folder = use == Use::kMakeFolder && !is_system_path(path) &&
                              !in_workspace(path) && (found.exists() || matches(place, kTooWide));
    const bool is_own_git = is_within_any(found.real, git_folders_);
    // The host refuses it too.
    if (wants_folder && found.exists() && !attempt.takes_existing) return;
    if (!wants_folder && !in_workspace(path) && access(place.c_str(), W_OK) < 0) return;
    if (matches(path, kHostControls) || matches(real_place.real, kHostControls) ||
        (!is_own_git && matches(real_place.real, "*/.git */.git/modules*")) ||
        (!wants_folder && !matches(real_place.real, kTooWide) && holds_programs(real_place))) {
      withheld_.push_back({"write", path + ", which controls what the host runs"});
    } else if (is_own_git) {
      add_once({"write", "the repository's git data", {"--git", "write"}});
    } else if (wants_folder) {
      // It asked for a folder to work in, not for the host's.
      add_private_folder(path, path, attempt);
    } else if (is_too_wide(real_place)) {
      withheld_.push_back({"write", path + ", whose folder holds too much to grant"});
    } else if (access(place.c_str(), W_OK) == 0) {
      add_grant(place, {"write", path, {"--write", place}});
    }
  }

  // Leaves out what the grant of a folder above already covers.
  void add_grants() {
    // A folder that was only looked at, as by realpath, appears once something in it is granted.
    for (const auto& [path, attempt] : observed_.paths) {
      const auto next = grants_.lower_bound(path + "/");
      const auto own = grants_.find(path);
      if (attempt.use == Use::kLook && own != grants_.end() && own->second.kind == "path" &&
          next != grants_.end() && is_within(next->first, path)) {
        grants_.erase(own);
      }
    }
    for (const auto& [path, advice] : grants_) {
      bool covered = false;
      for (auto above = parent_path(path); !covered && above.size() > 1;
           above = parent_path(above)) {
        const auto other = grants_.find(above);
        if (other == grants_.end()) continue;
        const std::string& option = other->second.option[0];
        covered = option == "--write" || option == advice.option[0];
      }
      if (!covered) likely_.push_back(advice);
    }
  }

  void add_once(Advice advice) {
    if (options_.insert(advice.option).second) likely_.push_back(std::move(advice));
  }

  void add_host(const std::string& text) {
    const auto endpoint = Endpoint::parse(text);
    if (!endpoint) return;
    if (allowed_.is_denied(*endpoint)) {
      return withheld_.push_back({"host", text + ", which the policy denies"});
    }
    std::string option = option_to_allow(*endpoint);
    // Without its port, the option would also lift the rules of a built-in policy.
    if (option.starts_with("--allow ") && inspected_.contains(*endpoint, allowed_) &&
        allowed_.is_named(endpoint->host)) {
      option = "--allow " + endpoint->text();
    }
    std::erase(option, '\'');  // an address in brackets is quoted
    const auto words = split(option, ' ');
    if (words.size() != 2) return withheld_.push_back({"host", text});
    Advice advice{"host", text, Strings(words.begin(), words.end())};
    if (is_background_host(endpoint->host)) return unlikely_.push_back(std::move(advice));
    add_once(std::move(advice));
  }

  void add_hosts() {
    const auto ports =
        observed_.addresses.empty() ? std::set<uint16_t>() : listening_ports("/proc/self");
    for (const auto& text : observed_.addresses) {
      const Endpoint endpoint = Endpoint::parse(text).value_or(Endpoint());
      if (!is_loopback_host(endpoint.host)) {
        // The relay logs these itself, and knows the names behind its fake addresses.
        if (!has_egress(policy_.network)) add_host(text);
      } else if (ports.contains(endpoint.port) && !observed_.own_ports.contains(endpoint.port)) {
        add_host(concat("localhost:", endpoint.port));
      }
    }
    // Most of these send nothing, and only ask which route an address has.
    for (const auto& text : observed_.udp_addresses) {
      unlikely_.push_back({"host", text + " over UDP, which only --net host carries"});
    }
    if (!receipt_.network) return;
    const NetworkLog& log = *receipt_.network;
    for (const auto& text : log.denied) {
      const auto counted = log.requests.find({text, ""});
      if (counted == log.requests.end() || counted->second.denied == 0) add_host(text);
    }
    for (const auto& name : log.unresolved) add_host(name);
    for (const auto& rule : log.wanted_rules) add_once({"host", rule, {"--rule", rule}});
    for (const auto& text : log.reached) add_if_unnamed(text);
  }

  // This turns a run under --allow '*' into a policy that names its hosts.
  void add_if_unnamed(const std::string& text) {
    const auto endpoint = Endpoint::parse(text);
    if (!endpoint || endpoint->port == 0 || allowed_.is_named(*endpoint)) return;
    add_once({"host", text + ", which only '*' allows", {"--allow", text}});
  }

  static std::string_view group_of(std::string_view call) {
    for (const auto& group : tables::syscall_groups()) {
      if (contains(split(group.text, ' '), call)) return group.name;
    }
    return "";
  }

  void add_call(const std::string& name, int error) {
    const std::string group(group_of(name));
    const Strings& denied = policy_.syscalls.deny;
    if (contains(denied, name) || contains(denied, group)) {
      return withheld_.push_back({"syscall", name + ", which the policy denies"});
    }
    // The C library tries these, and has another way.
    if (name == "clone3" || name == "openat2" || (group.empty() && error == ENOSYS)) return;
    if (name == "clone" || name == "unshare" || group == "@mount" || group == "@namespaces") {
      return add_once({"syscall", name, {"--nested"}});
    }
    if (name == "socket" || name == "socketpair") {
      const Advice advice{"syscall", name, {"--allow-syscall", "@any_socket"}};
      if (options_.insert(advice.option).second) unlikely_.push_back(advice);
      return;
    }
    if (name == "ioctl" && error == ENOTTY) {
      return withheld_.push_back({"syscall", "ioctl with a request that is not on the allow-list"});
    }
    // An allowed call that was refused for its arguments, such as a setuid mode.
    if (contains(split(tables::default_syscalls(), ' '), group)) {
      return withheld_.push_back({"syscall", name + " with arguments that are never allowed"});
    }
    // One of these is of no use without the others.
    const bool whole_group = group == "@io_uring" || group == "@keyring";
    const Advice advice{"syscall", name, {"--allow-syscall", whole_group ? group : name}};
    if (options_.insert(advice.option).second)
      (error == ENOSYS ? unlikely_ : likely_).push_back(advice);
  }

  const Attempts& observed_;
  const Receipt& receipt_;
  const Policy& policy_;
  const AllowList allowed_{policy_.network};
  const InspectedHosts inspected_{policy_.network};
  const HostFacts& facts_;
  const PathSet credentials_ = real_paths(facts_.credentials);
  const PathSet hidden_ = real_paths(facts_.hidden);
  const PathSet git_folders_ = real_paths(facts_.git.folders);
  Resolver resolver_;
  std::map<std::string, Advice, std::less<>> grants_;
  std::set<Strings> options_;
  std::vector<Advice> likely_;
  std::vector<Advice> unlikely_;  // shown only for a failure that nothing else explains
  std::vector<Advice> withheld_;  // with no option; shown only for a failure
};

}  // namespace

std::vector<Advice> advise(const Attempts& observed, const Receipt& receipt, const Policy& policy,
                           const HostFacts& facts) {
  constexpr std::array<std::string_view, 5> kKinds{"path", "write", "host", "syscall", "variable"};
  std::vector<Advice> advice = Adviser(observed, receipt, policy, facts).advise();
  const auto rank = [&](const Advice& each) { return std::ranges::find(kKinds, each.kind); };
  std::ranges::stable_sort(advice, {}, rank);
  return advice;
}

}  // namespace cordon
