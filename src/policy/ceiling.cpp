#include "policy/ceiling.hpp"

#include <array>
#include <set>

#include "base/error.hpp"
#include "base/path.hpp"
#include "policy/hosts.hpp"
#include "policy/read.hpp"
#include "policy/request_rules.hpp"
#include "policy/tables.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

using Names = std::set<std::string, std::less<>>;

Names set_of(const Strings& names) { return {names.begin(), names.end()}; }

// The deepest of `folders` that holds `path`.
const std::string* deepest_holder(std::string_view path, const Names& folders) {
  for (;; path = parent_path(path)) {
    if (const auto found = folders.find(path); found != folders.end()) return &*found;
    if (path.size() <= 1) return nullptr;
  }
}

// Ranks the modes by how much they let a command do to the workspace.
int rank_of(WorkspaceMode mode) {
  constexpr std::array kOrder{WorkspaceMode::kNone, WorkspaceMode::kRead, WorkspaceMode::kCopy,
                              WorkspaceMode::kWrite};
  return static_cast<int>(std::find(kOrder.begin(), kOrder.end(), mode) - kOrder.begin());
}

// Whether `most` lets through all that one entry of `allow` or `allow_private` does.
bool covers_host(const AllowList& most, std::string_view entry, AllowList::Permit permit) {
  // As a name, "*.example.com" matches only those entries that hold every subdomain.
  const std::string host = HostPattern::parse(entry).host;
  const auto asked = AllowList({.allow = {std::string(entry)}}).ports_of(host);
  return !asked.empty() && std::ranges::all_of(asked, [&](const auto& port) {
    return most.permit({host, port.first}) >= permit;
  });
}

class CeilingChecker {
 public:
  CeilingChecker(const Policy& policy, const Ceiling& ceiling, const Strings& guarded)
      : policy_(policy), ceiling_(ceiling), most_(ceiling.most), guarded_(set_of(guarded)) {}

  void check() const {
    check_workspace();
    check_files();
    check_environment();
    check_network();
    check_limits();
    check_syscalls();
    check_choices();
  }

 private:
  void require(bool within, std::string_view option, std::string_view value,
               std::string_view field) const {
    if (!within) refuse_beyond(ceiling_, concat(option, " ", quote(value)), field);
  }

  // A grant inside a guarded path needs an entry inside it too.
  bool covers(const Names& folders, std::string_view path) const {
    const std::string* holder = deepest_holder(path, folders);
    const std::string* guard = deepest_holder(path, guarded_);
    return holder && (!guard || is_within(*holder, *guard));
  }

  void check_workspace() const {
    const auto& [path, mode, git, at] = policy_.workspace;
    const WorkspaceMode asked = mode.value_or(WorkspaceMode::kWrite);
    require(rank_of(asked) <= rank_of(most_.workspace.mode.value_or(WorkspaceMode::kWrite)),
            "--workspace-mode", name_of(asked), "workspace.mode");
    require(git != GitAccess::kWrite || most_.workspace.git == git, "--git", "write",
            "workspace.git");
    require(!most_.workspace.at || at == most_.workspace.at, "--workspace-at", at.value_or(""),
            "workspace.at");
    if (!path) return;
    require(most_.workspace.path ? covers({*most_.workspace.path}, *path)
                                 : !deepest_holder(*path, guarded_),
            "the workspace", *path, "workspace.path");
  }

  void check_files() const {
    const auto& files = policy_.filesystem;
    Names writable;
    for (const Grant& grant : most_.filesystem.write) writable.insert(grant.path);
    Names readable = writable;
    for (const Grant& grant : most_.filesystem.read) readable.insert(grant.path);
    if (const auto& workspace = policy_.workspace.path) {
      readable.insert(*workspace);
      if (most_.workspace.mode.value_or(WorkspaceMode::kWrite) == WorkspaceMode::kWrite) {
        writable.insert(*workspace);
      }
    }
    for (const Grant& grant : files.read) {
      require(covers(readable, grant.path), "--read", grant.path, "filesystem.read");
    }
    for (const Grant& grant : files.write) {
      require(covers(writable, grant.path), "--write", grant.path, "filesystem.write");
    }
    const Names sockets = set_of(most_.filesystem.sockets);
    for (const auto& path : files.sockets) {
      require(covers(sockets, path), "--socket", path, "filesystem.sockets");
    }
    const Names devices = set_of(most_.filesystem.devices);
    for (const auto& path : files.devices) {
      require(covers(devices, path), "--device", path, "filesystem.devices");
    }
  }

  void check_environment() const {
    const auto& environment = policy_.environment;
    Names allowed = set_of(most_.environment.pass);
    for (const auto& name : environment.pass) {
      require(allowed.contains(name), "--env", name, "environment.pass");
    }
    for (const auto& secret : most_.environment.secrets) allowed.insert(secret.second);
    for (const auto& [name, host_name] : environment.secrets) {
      require(allowed.contains(host_name), "--secret", host_name, "environment.secrets");
    }
    for (const HostSecret& secret : policy_.network.secrets) {
      require(
          allowed.contains(secret.from) || is_secret_within(secret, policy_.network, most_.network),
          "--secret-for", concat(secret.host, " ", secret.from), "network.secrets");
    }
    for (const auto& [name, value] : most_.environment.set) {
      const auto found = environment.set.find(name);
      require(found != environment.set.end() && found->second == value &&
                  !environment.secrets.contains(name),
              "another value for", name, "environment.set");
    }
  }

  void check_network() const {
    const auto& network = policy_.network;
    if (const std::string beyond = first_beyond_rules(network, most_.network); !beyond.empty()) {
      refuse_beyond(ceiling_, beyond, "network.rules");
    }
    if (most_.network.mode == NetworkMode::kHost) return;
    require(network.mode != NetworkMode::kHost, "--net", "host", "network.mode");
    const AllowList hosts(
        {.allow = most_.network.allow, .allow_private = most_.network.allow_private});
    for (const auto& entry : network.allow) {
      require(covers_host(hosts, entry, AllowList::Permit::kPublic), "--allow", entry,
              "network.allow");
    }
    for (const auto& entry : network.allow_private) {
      require(covers_host(hosts, entry, AllowList::Permit::kPrivate), "--allow-private", entry,
              "network.allow_private");
    }
    std::set<uint16_t> ports;
    for (const auto& entry : most_.network.publish) ports.insert(publication_of(entry).host_port);
    for (const auto& entry : network.publish) {
      require(ports.contains(publication_of(entry).host_port), "--publish", entry,
              "network.publish");
    }
    // The proxy is not quoted, since its URL may hold a password.
    if (network.proxy && network.proxy != most_.network.proxy) {
      refuse_beyond(ceiling_, "that --proxy", "network.proxy");
    }
  }

  void check_limits() const {
    for (const auto& field : kLimitFields) {
      const uint64_t asked = (policy_.limits.*field.member).value_or(kNoLimit);
      const uint64_t most = (most_.limits.*field.member).value_or(kNoLimit);
      if (asked <= most) continue;
      throw Refusal(concat(field.option, " ", format_limit(field.unit, asked),
                           " is beyond the ceiling ", quote(ceiling_.origin)),
                    concat("ask for ", format_limit(field.unit, most), " or less"));
    }
    for (const auto& [name, most] : most_.limits.rlimits) {
      const auto asked = policy_.limits.rlimits.find(name);
      require(asked != policy_.limits.rlimits.end() && asked->second <= most, "--rlimit", name,
              "limits.rlimits");
    }
  }

  void check_syscalls() const {
    Names allowed = set_of(most_.syscalls.allow);
    for (const auto& [group, calls] : tables::syscall_groups()) {
      if (!allowed.contains(group)) continue;
      for (const auto call : split(calls, ' ')) allowed.emplace(call);
    }
    for (const auto& name : policy_.syscalls.allow) {
      require(allowed.contains(name), "--allow-syscall", name, "syscalls.allow");
    }
    if (policy_.syscalls.nested.value_or(false) && !most_.syscalls.nested.value_or(false)) {
      refuse_beyond(ceiling_, "--nested", "syscalls.nested");
    }
  }

  void check_choices() const {
    require(!policy_.state || policy_.state == most_.state, "--state", policy_.state.value_or(""),
            "state");
    const auto check_choice = [&](auto member, const char* what, const char* field) {
      if (most_.*member && policy_.*member != most_.*member) refuse_beyond(ceiling_, what, field);
    };
    check_choice(&Policy::backend, "that --backend", "backend");
    // Only a digest chooses an image. A ceiling with a tag allows none, since anyone can move that.
    const auto digest_of = [](const std::string& image) {
      return image.substr(std::min(image.find('@'), image.size()));
    };
    if (most_.image && (digest_of(*most_.image).empty() ||
                        digest_of(policy_.image.value_or("")) != digest_of(*most_.image))) {
      refuse_beyond(ceiling_, "that --image", "image, by its digest");
    }
    if (has_writable_root(policy_) && !has_writable_root(most_)) {
      refuse_beyond(ceiling_, "--writable-root", "writable_root");
    }
    check_choice(&Policy::engine_socket, "that --engine-socket", "engine_socket");
    check_choice(&Policy::user, "that --user", "user");
  }

  const Policy& policy_;
  const Ceiling& ceiling_;
  const Policy& most_;
  const Names guarded_;
};

// What one ceiling gives a request that does not say otherwise.
void add_defaults(Policy& defaults, const Policy& most) {
  for (const auto& field : kLimitFields) {
    Limit& limit = defaults.limits.*field.member;
    const Limit& bound = most.limits.*field.member;
    if (is_limited(bound)) limit = std::min(limit.value_or(kNoLimit), *bound);
  }
  for (const auto& [name, bound] : most.limits.rlimits) {
    uint64_t& limit = defaults.limits.rlimits.try_emplace(name, bound).first->second;
    limit = std::min(limit, bound);
  }
  auto& mode = defaults.workspace.mode;
  if (most.workspace.mode && (!mode || rank_of(*most.workspace.mode) < rank_of(*mode))) {
    mode = most.workspace.mode;
  }
  const auto& files = most.filesystem;
  merge(defaults,
        {.workspace = {.at = most.workspace.at},
         .filesystem = {.hide = files.hide, .protect = files.protect, .tmpfs = files.tmpfs},
         .user = most.user,
         .environment = {.set = most.environment.set},
         .network = {.deny = most.network.deny, .proxy = most.network.proxy},
         .syscalls = {.deny = most.syscalls.deny},
         .backend = most.backend,
         .engine_socket = most.engine_socket,
         .image = most.image});
}

}  // namespace

Ceiling read_ceiling(const JsonInput& document, std::string origin) {
  Ceiling ceiling{std::move(origin),
                  read_policy(document, {"toolchains", "cgroup_parents", "keep_fds"})};
  validate(ceiling.most);
  const auto read_paths = [&](std::string_view key, std::optional<Strings>& paths) {
    const auto list = document.find(key);
    if (!list) return;
    paths.emplace();
    for (const auto& item : list->items()) {
      paths->push_back(item.text());
      if (!paths->back().starts_with('/') && !is_from_home(paths->back())) {
        item.refuse("is not an absolute path", "start it with / or ~/");
      }
    }
  };
  read_paths("toolchains", ceiling.toolchains);
  read_paths("cgroup_parents", ceiling.cgroup_parents);
  if (const auto list = document.find("keep_fds")) {
    ceiling.keep_fds.emplace();
    for (const auto& item : list->items()) ceiling.keep_fds->push_back(item.whole_number());
  }
  return ceiling;
}

Policy under_ceilings(const Policy& request, std::span<const Ceiling> ceilings) {
  Policy policy;
  for (const Ceiling& ceiling : ceilings) add_defaults(policy, ceiling.most);
  merge(policy, request);
  return policy;
}

void check_ceiling(const Policy& policy, const Ceiling& ceiling, const Strings& guarded) {
  CeilingChecker(policy, ceiling, guarded).check();
}

void refuse_beyond(const Ceiling& ceiling, std::string_view what, std::string_view field) {
  throw Refusal(concat(what, " is beyond the ceiling ", quote(ceiling.origin)),
                concat("do without it, or have the ceiling's owner allow it in ", field));
}

}  // namespace cordon
