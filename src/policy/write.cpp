#include "policy/write.hpp"

#ifdef __APPLE__
#include <CommonCrypto/CommonDigest.h>
#else
#include <sha2.h>
#endif

#include <array>
#include <nlohmann/json.hpp>

#include "policy/fields.hpp"

namespace cordon {
namespace {

Json field_json(const Strings& list) { return list; }

template <typename Value>
Json field_json(const std::optional<Value>& value) {
  if (!value) return {};
  if constexpr (std::is_enum_v<Value>) {
    return name_of(*value);
  } else if constexpr (std::is_same_v<Value, Identity>) {
    return concat(value->uid, ":", value->gid);
  } else {
    return *value;
  }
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

Json rules_json(const std::vector<RequestRule>& rules) {
  Json list;
  for (const auto& [methods, host, path] : rules) {
    list.push_back({{"methods", methods}, {"host", host}, {"path", path}});
  }
  return list;
}

Json host_secrets_json(const std::vector<HostSecret>& secrets) {
  Json list;
  for (const auto& [host, name, from] : secrets) {
    list.push_back({{"host", host}, {"name", name}, {"from", from}});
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

}  // namespace

Json to_json(const Policy& policy) {
  Json object{{"version", 1}};
  const auto put_in = [&](std::string_view section, std::string_view key, Json value) {
    if (value.empty()) return;
    put(section.empty() ? object : object[std::string(section)], key, std::move(value));
  };
  for_each_field([&](const PolicyField& field, auto,
                     const auto& value) { put_in(field.section, field.key, field_json(value)); },
                 policy);
  put(object, "extends", policy.extends);
  put_in("filesystem", "read", grants_json(policy.filesystem.read));
  put_in("filesystem", "write", grants_json(policy.filesystem.write));
  put_in("environment", "set", policy.environment.set);
  for (const auto& [name, host_name] : policy.environment.secrets) {
    object["environment"]["secrets"] += name == host_name ? name : concat(name, "=", host_name);
  }
  put_in("network", "rules", rules_json(policy.network.rules));
  put_in("network", "secrets", host_secrets_json(policy.network.secrets));
  put(object, "limits", limits_json(policy.limits));
  put_in("syscalls", "nested", field_json(policy.syscalls.nested));
  put(object, "writable_root", field_json(policy.writable_root));
  return object;
}

std::string policy_text(const Policy& policy) { return exact_json_text(to_json(policy), true); }

std::string policy_digest(const Policy& policy) {
  // This uses libmd, because libcrypto's constructor would run at every start.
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
  object["cgroup"] = field_json(enforced.cgroup);
  object["namespaces"] = enforced.namespaces;
  object["filter"] = field_json(enforced.filter);
  object["masks"] = enforced.masks;
  object["missing"] = enforced.missing;
  object["methods"] = enforced.methods;
  Json network;
  put(network, "deny", enforced.network.deny);
  put(network, "rules", rules_json(enforced.network.rules));
  put(network, "secrets", host_secrets_json(enforced.network.secrets));
  put(object, "network", std::move(network));
  return object;
}

Json to_json(const Usage& usage) {
  Json object;
  object["wall_ms"] = field_json(usage.wall_ms);
  object["cpu_ms"] = field_json(usage.cpu_ms);
  object["peak_memory_bytes"] = field_json(usage.peak_memory_bytes);
  object["pids_limit_hit"] = field_json(usage.pids_limit_hit);
  put(object, "disk_bytes", field_json(usage.disk_bytes));
  if (usage.outer_oom_kill) object["outer_oom_kill"] = true;
  if (usage.private_full) object["private_full"] = true;
  return object;
}

Json to_json(const NetworkLog& log) {
  Json object;
  object["reached"] = log.reached;
  object["denied"] = log.denied;
  put(object, "unresolved", log.unresolved);
  for (const auto& [key, count] : log.requests) {
    object["requests"].push_back({{"host", key.first},
                                  {"rule", key.second.empty() ? Json() : Json(key.second)},
                                  {"allowed", count.allowed},
                                  {"denied", count.denied},
                                  {"with_secret", count.with_secret}});
  }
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
  // This differs from run to run, and runs with the same policy should have the same `enforced`.
  put(object["usage"], "private_bytes", field_json(receipt.enforced.private_bytes));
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
    for (const auto& [kind, what, fix, words] : *receipt.denials) {
      denials.push_back({{"kind", kind}, {"what", what}, {"fix", fix}});
    }
  }
  return object;
}

std::string receipt_text(const Receipt& receipt) {
  return inert_json(json_text(to_json(receipt), true));
}

}  // namespace cordon
