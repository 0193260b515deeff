#include "policy/policy.hpp"

#include "base/error.hpp"
#include "base/path.hpp"
#include "policy/fields.hpp"
#include "policy/request_rules.hpp"

namespace cordon {
namespace {

constexpr size_t kMostSecrets = 1000, kMostHosts = 10'000, kMostRules = 1000;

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
  // Passing a variable replaces an earlier value for it, as setting one does.
  for (const auto& name : later.environment.pass) policy.environment.set.erase(name);
  for_each_field([](const PolicyField&, auto, auto& into, const auto& from) { take(into, from); },
                 policy, later);
  take(policy.extends, later.extends);
  take(policy.filesystem.read, later.filesystem.read);
  take(policy.filesystem.write, later.filesystem.write);
  take(policy.environment.set, later.environment.set);
  take(policy.environment.secrets, later.environment.secrets);
  take(policy.network.rules, later.network.rules);
  take(policy.network.secrets, later.network.secrets);
  for (const auto& field : kLimitFields) {
    take(policy.limits.*field.member, later.limits.*field.member);
  }
  take(policy.limits.rlimits, later.limits.rlimits);
  take(policy.syscalls.nested, later.syscalls.nested);
  take(policy.writable_root, later.writable_root);
}

void validate(const Policy& policy) {
  const auto& [read, write, hide, protect, tmpfs, sockets, devices] = policy.filesystem;
  const size_t paths = read.size() + write.size() + hide.size() + protect.size() + tmpfs.size() +
                       sockets.size() + devices.size();
  refuse_above(paths, kMostPaths, "grants and masks", "name the folders that hold them instead");
  const auto& network = policy.network;
  refuse_above(policy.environment.secrets.size() + network.secrets.size(), kMostSecrets, "secrets",
               "pass fewer");
  refuse_above(network.rules.size(), kMostRules, "rules", "cover several paths with *");
  refuse_above(network.deny.size(), kMostHosts, "denied hosts",
               "cover subdomains with *.example.com");
  refuse_above(network.allow.size() + network.allow_private.size(), kMostHosts, "allowed hosts",
               "cover subdomains with *.example.com");
  if (network.mode == NetworkMode::kHost && needs_relay(policy)) {
    throw Refusal("--net host shares every route, so --allow and --publish cannot be enforced",
                  "drop --net host, or drop --allow, --allow-private and --publish");
  }
  if (network.mode == NetworkMode::kHost && (!network.deny.empty() || inspects_requests(network))) {
    throw Refusal(
        "--net host shares every route, so --deny, --rule and --secret-for cannot be enforced",
        "use --allow '*' in place of --net host");
  }
  validate_ports(network);
}

void validate_root(const Policy& policy) {
  const bool is_writable = has_writable_root(policy);
  if (const BackendKind backend = policy.backend.value_or(BackendKind::kNative);
      backend != BackendKind::kNative && (is_writable || policy.workspace.at)) {
    throw Refusal(concat("the ", name_of(backend), " backend cannot enforce ",
                         is_writable ? "--writable-root" : "--workspace-at"),
                  "leave it out, or use --backend native");
  }
  if (is_writable && !policy.image) {
    throw Refusal("--writable-root needs an image to write on", "add --image, such as debian:12");
  }
  if (is_writable && policy.state) {
    throw Refusal("--state keeps a home apart, but under --writable-root the home is in the root",
                  "keep it all with --save-image instead");
  }
}

Policy without_password(Policy policy) {
  auto& proxy = policy.network.proxy;
  const size_t end = proxy ? proxy->rfind('@') : std::string::npos;
  if (end == std::string::npos) return policy;
  const size_t scheme = proxy->find("://");
  const size_t login = scheme < end ? scheme + 3 : 0;
  // A login with no colon is a token.
  const size_t colon = proxy->find(':', login);
  const size_t start = colon < end ? colon + 1 : login;
  proxy->replace(start, end - start, "***");
  return policy;
}

std::string absolute_path(std::string_view path, std::string_view base, std::string_view home) {
  if (is_from_home(path)) return normal_path(concat(home, path.substr(1)));
  return normal_path(join_path(base, path));
}

bool needs_relay(const Policy& policy) {
  return has_egress(policy.network) || !policy.network.publish.empty();
}

}  // namespace cordon
