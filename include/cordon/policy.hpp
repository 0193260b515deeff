// What a sandbox may do. See libcordon(3), and cordon-policy(5) for the meaning of each field.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace cordon {
inline namespace v1 {
namespace json {

inline std::string quoted(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code >= ' ' && letter != '"' && letter != '\\') {
      result += letter;
    } else {
      result += {'\\', 'u', '0', '0', kDigits[code / 16], kDigits[code % 16]};
    }
  }
  return result + '"';
}

inline std::string object(std::string_view key, const std::string& value) {
  return '{' + quoted(key) + ':' + value + '}';
}

}  // namespace json

// Empty, it is the default sandbox. Lists add up, and a later single value replaces an earlier one.
// A mistake shows as a run that is refused.
class Policy {
 public:
  // Any fields, as in a policy file.
  Policy& add(std::string_view policy_json) {
    parts_ += (parts_.empty() ? "" : ",") + std::string(policy_json) + '\n';
    return *this;
  }

  Policy& extends(std::string_view name) { return add(json::object("extends", one(name))); }
  Policy& chdir(std::string_view path) { return add(json::object("chdir", json::quoted(path))); }
  Policy& workspace(std::string_view path) { return set("workspace", "path", json::quoted(path)); }
  // "write", "read", "copy" or "none".
  Policy& workspace_mode(std::string_view mode) {
    return set("workspace", "mode", json::quoted(mode));
  }
  Policy& workspace_at(std::string_view path) { return set("workspace", "at", json::quoted(path)); }
  Policy& image(std::string_view name) { return add(json::object("image", json::quoted(name))); }
  Policy& writable_root() { return add(json::object("writable_root", "true")); }
  Policy& read(std::string_view path) { return set("filesystem", "read", one(path)); }
  Policy& write(std::string_view path) { return set("filesystem", "write", one(path)); }
  Policy& hide(std::string_view path) { return set("filesystem", "hide", one(path)); }
  Policy& env(std::string_view name, std::string_view value) {
    return set("environment", "set", json::object(name, json::quoted(value)));
  }
  Policy& allow(std::string_view host) { return set("network", "allow", one(host)); }
  Policy& deny(std::string_view host) { return set("network", "deny", one(host)); }
  // Such as rule("GET", "example.com", "/public/*").
  Policy& rule(std::string_view method, std::string_view host, std::string_view path) {
    return set("network", "rules",
               R"([{"methods":)" + one(method) + R"(,"host":)" + json::quoted(host) +
                   R"(,"path":)" + json::quoted(path) + "}]");
  }
  Policy& secret_for(std::string_view host, std::string_view name) {
    return set("network", "secrets",
               R"([{"host":)" + json::quoted(host) + R"(,"name":)" + json::quoted(name) + "}]");
  }
  // Such as "512M".
  Policy& memory(std::string_view size) { return set("limits", "memory", json::quoted(size)); }
  Policy& disk(std::string_view size) { return set("limits", "disk", json::quoted(size)); }
  Policy& cpus(unsigned count) { return set("limits", "cpus", std::to_string(count)); }
  Policy& pids(unsigned count) { return set("limits", "pids", std::to_string(count)); }
  Policy& timeout(std::chrono::milliseconds time) {
    return set("limits", "timeout", json::quoted(std::to_string(time.count()) + "ms"));
  }

  std::string to_json() const { return parts_.empty() ? "null" : '[' + parts_ + ']'; }

 private:
  static std::string one(std::string_view item) { return '[' + json::quoted(item) + ']'; }
  Policy& set(std::string_view section, std::string_view key, const std::string& value) {
    return add(json::object(section, json::object(key, value)));
  }

  std::string parts_;
};

}  // namespace v1
}  // namespace cordon
