#include "runner/explain/advice.hpp"

#include <fnmatch.h>

#include <csignal>

#include "base/path_set.hpp"
#include "policy/hosts.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

// Programs look for these as a matter of course, and carry on without them.
constexpr std::string_view kOrdinarySearches =
    "/sys /sys/* /dev/log /run/systemd* /var/run/systemd* */run/nscd* /var/lib/sss* "
    "/var/cache/man* "
    "/var/cache/fontconfig* /var/cache/ldconfig* /var/mail* /.dockerenv /run/.containerenv "
    "*/__pycache__ */__pycache__/* /tmp/hsperfdata_* /tmp/.X11-unix* "
    "~/.cache ~/.cache/* ~/.config ~/.local ~/.local/share ~/.local/state ~/.gitconfig "
    "~/.config/git "
    "~/.config/git/* ~/.bash* ~/.profile ~/.z* ~/.inputrc ~/.terminfo* ~/.curlrc ~/.wgetrc "
    "~/.*_history ~/.npm ~/.npm/* ~/.cargo/.* ~/.config/go/telemetry*";

// Beyond policies/credentials.json: what is named like a secret, or answers for one.
constexpr std::string_view kLikelyCredentials =
    "*/.env */.env.* *.pem *.key *.p12 *.pfx *.jks *.keystore *.kdbx */id_rsa* */id_ecdsa* "
    "*/id_ed25519* */credentials */credentials[./]* */secret */secrets */secrets[./]* */.secrets* "
    "*[/._-]token *[/._-]token.json *[/._-]tokens.json */auth.json */.netrc */.npmrc */.pypirc "
    "*/.ssh */.ssh/* */.gnupg* */.aws* */ssh-*/agent.* "
    "*/docker.sock */podman.sock */containerd.sock */dbus/* /run/user /run/user/* /var/run/user*";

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
    for (const auto& [path, use] : observed_.paths) {
      if (!observed_.made.contains(path) && !matches(path, kOrdinarySearches)) add_path(path, use);
    }
    add_grants();
    add_hosts();
    for (const auto& [name, error] : observed_.calls) add_call(name, error);
    const auto* signaled = std::get_if<Signaled>(&receipt_.outcome);
    if (signaled && signaled->signal == SIGSYS && !contains(policy_.syscalls.allow, "@32bit")) {
      likely_.push_back({"syscall", "a 32-bit system call", {"--allow-syscall", "@32bit"}});
    }
    if (exit_status(receipt_.outcome) != 0) {
      if (likely_.empty()) likely_ = std::move(unlikely_);
      likely_.insert(likely_.end(), withheld_.begin(), withheld_.end());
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

  void add_path(const std::string& asked, Use use) {
    const HostPath& found = resolver_.resolve(asked);
    const bool writes = use >= Use::kMakeFolder;
    if (!writes && !found.exists()) return;
    // A symlink in the workspace cannot be granted, only what it leads to.
    const std::string& path = in_workspace(asked) || is_system_path(asked) ? found.real : asked;
    const char* kind = writes ? "write" : "path";
    if (is_within_any(found.real, credentials_) || S_ISBLK(found.mode) ||
        matches(path, kLikelyCredentials) || matches(found.real, kLikelyCredentials) ||
        facts_.caller.variable("SSH_AUTH_SOCK") == path) {
      if (found.exists()) withheld_.push_back({kind, path + ", which may be a credential"});
    } else if (is_within_any(found.real, hidden_)) {
      withheld_.push_back({kind, path + ", which the policy hides"});
    } else if (S_ISSOCK(found.mode)) {
      const auto granted = [&](const FoundGrant& grant) {
        return grant.kind == GrantKind::kSocket && is_within(found.real, grant.source.real);
      };
      if (std::ranges::none_of(facts_.grants, granted)) {
        likely_.push_back({"path", path, {"--socket", path}});
      }
    } else if (S_ISCHR(found.mode)) {
      (use == Use::kLook ? unlikely_ : likely_).push_back({"path", path, {"--device", path}});
    } else if (writes) {
      add_write(path, found, use);
    } else if (use != Use::kConnect && !in_workspace(path) && !is_system_path(path)) {
      add_read(path, found);
    }
  }

  void add_read(const std::string& path, const HostPath& found) {
    if (matches(found.real, kTooWide) || is_within(facts_.home.real, found.real)) return;
    if (is_upward_search(path)) return unlikely_.push_back({"path", path, {"--read", path}});
    grants_.emplace(path, Advice{"path", path, {"--read", path}});
  }

  bool holds_programs(const HostPath& place) {
    const auto entries = split(facts_.caller.variable("PATH").value_or(""), ':');
    return !in_workspace(place.real) && std::ranges::any_of(entries, [&](auto entry) {
      return is_within(resolver_.resolve(std::string(entry)).real, place.real);
    });
  }

  void add_write(const std::string& path, const HostPath& found, Use use) {
    const bool in_place = use == Use::kChange && found.exists();
    const std::string place(in_place ? path : parent_path(path));
    const HostPath& real_place = resolver_.resolve(place);
    const bool wants_folder = use == Use::kMakeFolder && !is_system_path(path) &&
                              !in_workspace(path) && (found.exists() || matches(place, kTooWide));
    const bool is_own_git = is_within_any(found.real, git_folders_);
    if (matches(path, kHostControls) || matches(real_place.real, kHostControls) ||
        (!is_own_git && matches(real_place.real, "*/.git */.git/modules*")) ||
        (!wants_folder && !matches(real_place.real, kTooWide) && holds_programs(real_place))) {
      withheld_.push_back({"write", path + ", which controls what the host runs"});
    } else if (is_own_git) {
      add_once({"write", "the repository's git data", {"--git", "write"}});
    } else if (wants_folder) {
      // It asked for a folder to work in, not for the host's.
      grants_.insert_or_assign(path, Advice{"write", path, {"--tmpfs", path}});
    } else if (real_place.exists() && access(place.c_str(), W_OK) == 0 &&
               !matches(real_place.real, kTooWide) &&
               !is_within(facts_.home.real, real_place.real)) {
      grants_.insert_or_assign(place, Advice{"write", path, {"--write", place}});
    }
  }

  // Leaves out what the grant of a folder above already covers.
  void add_grants() {
    // A folder that was only looked at, as by realpath, appears once something in it is granted.
    for (const auto& [path, use] : observed_.paths) {
      const auto next = grants_.lower_bound(path + "/");
      const auto own = grants_.find(path);
      if (use == Use::kLook && own != grants_.end() && own->second.kind == "path" &&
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
    std::string option = option_to_allow(*endpoint);
    std::erase(option, '\'');  // an address in brackets is quoted
    const auto words = split(option, ' ');
    if (words.size() != 2) return withheld_.push_back({"host", text});
    add_once({"host", text, Strings(words.begin(), words.end())});
  }

  void add_hosts() {
    const auto ports =
        observed_.addresses.empty() ? std::set<uint16_t>() : listening_ports("/proc/self");
    for (const auto& text : observed_.addresses) {
      const Endpoint endpoint = Endpoint::parse(text).value_or(Endpoint());
      if (!is_loopback_host(endpoint.host)) {
        // The relay logs these itself, and knows the names behind its fake addresses.
        if (!has_egress(policy_.network)) add_host(text);
      } else if (ports.contains(endpoint.port)) {
        add_host(concat("localhost:", endpoint.port));
      }
    }
    if (!receipt_.network) return;
    for (const auto& text : receipt_.network->denied) add_host(text);
    for (const auto& name : receipt_.network->unresolved) add_host(name);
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
      return unlikely_.push_back({"syscall", name, {"--allow-syscall", "@any_socket"}});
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
  constexpr std::array<std::string_view, 4> kKinds{"path", "write", "host", "syscall"};
  std::vector<Advice> advice = Adviser(observed, receipt, policy, facts).advise();
  const auto rank = [&](const Advice& each) { return std::ranges::find(kKinds, each.kind); };
  std::ranges::stable_sort(advice, {}, rank);
  return advice;
}

}  // namespace cordon
