#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"
#include "host/git_config.hpp"

// Tools' settings files, written anew from the keys that policies/settings.json allows.
namespace cordon {

enum class SettingsFormat { kGit, kCargo, kNpm, kPip, kConda, kMaven, kGo };

struct Rebuilt {
  std::string text;
  // A key, a part of a value or a comment was left out, so the original may not be shown.
  bool withholds = false;
};

// In a network of the sandbox's own, the host's proxy is out of reach and would displace Cordon's.
enum class Proxies { kKeep, kDrop };

Rebuilt rebuild_settings(SettingsFormat format, std::string_view text,
                         Proxies proxies = Proxies::kKeep);

// Whether git, given this setting, runs no program, reads no further config and uses no other
// working tree or hooks. So core.worktree is not inert, although `git submodule` writes it.
bool is_inert(const GitSetting& setting);

// Takes the userinfo, query and fragment out of each URL in a text such as a reflog.
std::string without_url_credentials(std::string_view free_text);

// The same settings without tokens, passwords, authorization headers and the userinfo of URLs.
std::string without_credentials(std::string_view settings);

// Each NAME of a [section "NAME"].
Strings subsections(std::string_view settings, std::string_view section);

// The values of `key`, in sections whose name starts with `section`. Both are in lower case.
enum class Dialect { kGit, kToml };
Strings setting_values(std::string_view settings, std::string_view section, std::string_view key,
                       Dialect dialect = Dialect::kGit);

}  // namespace cordon
