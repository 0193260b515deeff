#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cordon {

// The parts of a key's name, outermost first.
using SettingsKey = std::span<const std::string_view>;

// One list of keys from policies/settings.json.
class KeyList {
 public:
  explicit KeyList(std::string_view name);

  // The name of the key's group, such as "urls", or each value that is allowed, after a "=".
  // Empty if the key is not listed.
  std::string_view rule_for(SettingsKey key) const { return find("", key); }

 private:
  std::string_view find(const std::string& prefix, SettingsKey rest) const;
  std::optional<std::string_view> after(std::string_view prefix) const;

  std::string_view lines_;  // "KEY RULE", sorted
};

}  // namespace cordon
