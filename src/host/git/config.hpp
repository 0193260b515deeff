#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

// The syntax of git's config files and of .gitmodules.
namespace cordon {

inline constexpr int kDeepestInclude = 10;  // git's own limit

struct GitSetting {
  std::string section;  // in lower case
  std::optional<std::string> subsection;
  std::string key;                   // in lower case
  std::optional<std::string> value;  // none for a bare key, which git takes for true

  bool operator==(const GitSetting&) const = default;
};

// Splits a name such as "remote.origin.url".
GitSetting git_setting_named(std::string_view name);

struct GitConfig {
  std::vector<GitSetting> settings;
  bool is_whole = true;      // false where git would stop; `settings` is then what came before
  bool has_remarks = false;  // it has a comment, or a URL in a header with no keys under it

  // Gives those of any subsection, in order. A bare key has no value to give.
  Strings values(std::string_view section, std::string_view key) const;
};

GitConfig parse_git_config(std::string_view text);
// Leaves out a setting whose name git's syntax cannot spell.
std::string write_git_config(const std::vector<GitSetting>& settings);

}  // namespace cordon
