#include "policy/policy.hpp"

#include "base/error.hpp"
#include "base/path.hpp"
#include "policy/hosts.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

constexpr size_t kMostSecrets = 1000;

template <typename Value>
void take(std::optional<Value>& into, const std::optional<Value>& later) {
  if (later) into = later;
}

template <typename Value>
void take(std::vector<Value>& into, const std::vector<Value>& later) {
  into.insert(into.end(), later.begin(), later.end());
}

template <typename Value>
void take(std::map<std::string, Value>& into, const std::map<std::string, Value>& later) {
  for (const auto& [name, value] : later) into[name] = value;
}

void refuse_above(size_t count, size_t most, std::string_view what, const char* fix) {
  if (count > most) {
    throw Refusal(concat("the policy has ", count, " ", what, "; the most is ", most), fix);
  }
}

}  // namespace

void merge(Policy& policy, const Policy& later) {
  take(policy.extends, later.extends);
  take(policy.workspace.path, later.workspace.path);
  take(policy.workspace.mode, later.workspace.mode);
  take(policy.workspace.git, later.workspace.git);
  take(policy.chdir, later.chdir);
  take(policy.state, later.state);
  take(policy.filesystem.read, later.filesystem.read);
  take(policy.filesystem.write, later.filesystem.write);
  for (const auto& field : kPathLists) {
    take(policy.filesystem.*field.member, later.filesystem.*field.member);
  }
  take(policy.user, later.user);
  // Passing a variable replaces an earlier value for it, as setting one does.
  for (const auto& name : later.environment.pass) policy.environment.set.erase(name);
  take(policy.environment.pass, later.environment.pass);
  take(policy.environment.set, later.environment.set);
  take(policy.environment.secrets, later.environment.secrets);
  take(policy.network.mode, later.network.mode);
  take(policy.network.allow, later.network.allow);
  take(policy.network.allow_private, later.network.allow_private);
  take(policy.network.publish, later.network.publish);
  take(policy.network.proxy, later.network.proxy);
  for (const auto& field : kLimitFields) {
    take(policy.limits.*field.member, later.limits.*field.member);
  }
  take(policy.limits.rlimits, later.limits.rlimits);
  take(policy.syscalls.allow, later.syscalls.allow);
  take(policy.syscalls.deny, later.syscalls.deny);
  take(policy.syscalls.nested, later.syscalls.nested);
  take(policy.backend, later.backend);
  take(policy.engine_socket, later.engine_socket);
  take(policy.image, later.image);
}

void validate(const Policy& policy) {
  const auto& files = policy.filesystem;
  size_t paths = files.read.size() + files.write.size();
  for (const auto& field : kPathLists) paths += (files.*field.member).size();
  refuse_above(paths, kMostPaths, "grants and masks", "name the folders that hold them instead");
  refuse_above(policy.environment.secrets.size(), kMostSecrets, "secrets", "pass fewer");
  const auto& network = policy.network;
  refuse_above(network.allow.size() + network.allow_private.size(), kMostHosts, "allowed hosts",
               "cover subdomains with *.example.com");
  if (network.mode == NetworkMode::kHost && needs_relay(policy)) {
    throw Refusal("--net host shares every route, so --allow and --publish cannot be enforced",
                  "drop --net host, or drop --allow, --allow-private and --publish");
  }
  validate_ports(network);
}

std::string absolute_path(std::string_view path, std::string_view base, std::string_view home) {
  if (is_from_home(path)) return normal_path(concat(home, path.substr(1)));
  return normal_path(join_path(base, path));
}

bool needs_relay(const Policy& policy) {
  return has_way_out(policy.network) || !policy.network.publish.empty();
}

}  // namespace cordon
