#include "policy/write.hpp"

#ifdef __APPLE__
#include <CommonCrypto/CommonDigest.h>
#else
#include <sha2.h>
#endif

#include <array>
#include <nlohmann/json.hpp>

#include "base/inert_json.hpp"
#include "policy/proxy_password.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

template <typename Choice>
Json choice(const std::optional<Choice>& value) {
  return value ? Json(name_of(*value)) : Json();
}

// Leaves out what is null or empty.
void put(Json& object, std::string_view key, Json value) {
  if (!value.empty()) object[std::string(key)] = std::move(value);
}

Json grants_json(const std::vector<Grant>& grants) {
  Json list;
  for (const auto& [path, at] : grants) {
    list.push_back(at.empty() ? Json(path) : Json{{"path", path}, {"at", at}});
  }
  return list;
}

Json cpus_json(uint64_t millicpus) {
  return millicpus % 1000 == 0 ? Json(millicpus / 1000)
                               : Json(static_cast<double>(millicpus) / 1000);
}

Json rlimits_json(const Limits& limits) {
  Json object;
  for (const auto& [name, value] : limits.rlimits) {
    object[name] = value == kNoLimit ? Json("none") : Json(value);
  }
  return object;
}

Json limits_json(const Limits& limits) {
  Json object;
  for (const auto& field : kLimitFields) {
    const Limit& limit = limits.*field.member;
    if (!limit) continue;
    Json value = format_limit(field.unit, *limit);
    if (is_limited(limit) && field.unit == LimitUnit::kMillicpus) value = cpus_json(*limit);
    if (is_limited(limit) && field.unit == LimitUnit::kCount) value = *limit;
    put(object, field.key, std::move(value));
  }
  put(object, "rlimits", rlimits_json(limits));
  return object;
}

// For a receipt, which gives plain numbers.
Json amounts_json(const Limits& limits) {
  Json object = Json::object();
  for (const auto& field : kLimitFields) {
    if (const Limit& limit = limits.*field.member; is_limited(limit)) {
      put(object, field.receipt_key,
          field.unit == LimitUnit::kMillicpus ? cpus_json(*limit) : Json(*limit));
    }
  }
  return object;
}

Json environment_json(const Policy::Environment& environment) {
  Strings secrets;
  for (const auto& [name, host_name] : environment.secrets) {
    secrets.push_back(name == host_name ? name : concat(name, "=", host_name));
  }
  Json object;
  put(object, "pass", environment.pass);
  put(object, "set", environment.set);
  put(object, "secrets", secrets);
  return object;
}

}  // namespace

Json to_json(const Policy& policy) {
  Json workspace;
  put(workspace, "path", or_null(policy.workspace.path));
  put(workspace, "mode", choice(policy.workspace.mode));
  put(workspace, "git", choice(policy.workspace.git));
  Json files;
  put(files, "read", grants_json(policy.filesystem.read));
  put(files, "write", grants_json(policy.filesystem.write));
  for (const auto& list : kPathLists) put(files, list.key, policy.filesystem.*list.member);
  Json network;
  put(network, "mode", choice(policy.network.mode));
  put(network, "allow", policy.network.allow);
  put(network, "allow_private", policy.network.allow_private);
  put(network, "publish", policy.network.publish);
  put(network, "proxy", or_null(policy.network.proxy));
  Json syscalls;
  put(syscalls, "allow", policy.syscalls.allow);
  put(syscalls, "deny", policy.syscalls.deny);
  put(syscalls, "nested", or_null(policy.syscalls.nested));

  Json object{{"version", 1}};
  put(object, "extends", policy.extends);
  put(object, "workspace", std::move(workspace));
  put(object, "chdir", or_null(policy.chdir));
  put(object, "state", or_null(policy.state));
  put(object, "filesystem", std::move(files));
  if (policy.user) put(object, "user", concat(policy.user->uid, ":", policy.user->gid));
  put(object, "environment", environment_json(policy.environment));
  put(object, "network", std::move(network));
  put(object, "limits", limits_json(policy.limits));
  put(object, "syscalls", std::move(syscalls));
  put(object, "backend", choice(policy.backend));
  put(object, "engine_socket", or_null(policy.engine_socket));
  put(object, "image", or_null(policy.image));
  return object;
}

std::string policy_text(const Policy& policy) { return exact_json_text(to_json(policy), true); }

std::string policy_digest(const Policy& policy) {
  // libmd, because libcrypto's constructor would run at every start.
  const std::string text = exact_json_text(to_json(without_password(policy)));
#ifdef __APPLE__
  std::array<char, CC_SHA256_DIGEST_LENGTH> digest{};
  CC_SHA256(text.data(), text.size(), reinterpret_cast<unsigned char*>(digest.data()));
  return concat("sha256:", hex({digest.data(), digest.size()}));
#else
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digits{};
  SHA256Data(reinterpret_cast<const uint8_t*>(text.data()), text.size(), digits.data());
  return concat("sha256:", digits.data());
#endif
}

Json to_json(const Outcome& outcome) {
  Json object{{"kind", kind_of(outcome)}};
  std::visit(
      [&](const auto& end) {
        if constexpr (requires { end.code; }) object["code"] = end.code;
        if constexpr (requires { end.signal; }) object["signal"] = end.signal;
        if constexpr (requires { end.resource; }) object["resource"] = end.resource;
        if constexpr (requires { end.reason; }) object["reason"] = end.reason;
        if constexpr (requires { end.fix; }) object["fix"] = end.fix;
      },
      outcome);
  return object;
}

Json to_json(const Enforced& enforced) {
  Json limits = amounts_json(enforced.limits);
  if (is_limited(enforced.limits.memory)) limits["swap_bytes"] = 0;
  put(limits, "rlimits", rlimits_json(enforced.limits));
  Json object;
  object["limits"] = std::move(limits);
  put(object, "outer_limits", amounts_json(enforced.outer_limits));
  object["cgroup"] = or_null(enforced.cgroup);
  object["namespaces"] = enforced.namespaces;
  object["filter"] = or_null(enforced.filter);
  object["masks"] = enforced.masks;
  object["missing"] = enforced.missing;
  object["methods"] = enforced.methods;
  return object;
}

Json to_json(const Usage& usage) {
  Json object;
  object["wall_ms"] = or_null(usage.wall_ms);
  object["cpu_ms"] = or_null(usage.cpu_ms);
  object["peak_memory_bytes"] = or_null(usage.peak_memory_bytes);
  object["pids_limit_hit"] = or_null(usage.pids_limit_hit);
  put(object, "disk_bytes", or_null(usage.disk_bytes));
  if (usage.outer_oom_kill) object["outer_oom_kill"] = true;
  if (usage.private_full) object["private_full"] = true;
  return object;
}

Json to_json(const NetworkLog& log) {
  Json object;
  object["reached"] = log.reached;
  object["denied"] = log.denied;
  put(object, "unresolved", log.unresolved);
  if (!log.complete) object["complete"] = false;
  return object;
}

Json to_json(const Receipt& receipt) {
  Json object{{"version", 1}};
  object["command"] = receipt.command;
  object["outcome"] = to_json(receipt.outcome);
  object["backend"] = receipt.backend.empty() ? Json() : Json(receipt.backend);
  object["enforced"] = to_json(receipt.enforced);
  object["usage"] = to_json(receipt.usage);
  // It is measured anew for each run, and like runs are to have the same `enforced`.
  put(object["usage"], "private_bytes", or_null(receipt.enforced.private_bytes));
  if (const auto* exhausted = std::get_if<ResourceExhausted>(&receipt.outcome);
      exhausted && exhausted->outer) {
    object["usage"][exhausted->resource == "disk" ? "host_disk_full" : "outer_oom_kill"] = true;
  }
  object["network"] = receipt.network ? to_json(*receipt.network) : Json();
  object["policy_digest"] = receipt.policy ? Json(policy_digest(*receipt.policy)) : Json();
  for (const auto& [path, kind, count] : receipt.guard_events) {
    object["guard_events"].push_back({{"path", path}, {"kind", kind}, {"count", count}});
  }
  if (receipt.denials) {
    Json& denials = object["denials"] = Json::array();
    for (const auto& [kind, what, fix] : *receipt.denials) {
      denials.push_back({{"kind", kind}, {"what", what}, {"fix", fix}});
    }
  }
  return object;
}

std::string receipt_text(const Receipt& receipt) {
  return inert_json(json_text(to_json(receipt), true));
}

}  // namespace cordon
