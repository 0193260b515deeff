#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "host/settings/keys.hpp"
#include "host/settings/rebuild.hpp"

namespace cordon {

// Decides what comes through of one file. Each format's reader hands it every value that it finds,
// and writes the new file from the answers alone.
class SettingsFilter {
 public:
  SettingsFilter(std::string_view format, Proxies proxies) : keys_(format), proxies_(proxies) {}

  // What may be shown of a value, if its key is allowed.
  std::optional<std::string> pass(SettingsKey key, std::string_view value);
  // What may be shown of a name that the user chose, which may be a URL.
  std::string pass_name(std::string_view name);
  // For what the reader leaves out by itself.
  void withhold_comment() { result_.withholds = true; }
  void withhold() { result_.withholds = result_.withholds_values = true; }

  Rebuilt finish(std::string text) &&;

 private:
  KeyList keys_;
  Proxies proxies_;
  Rebuilt result_;
};

// The allowed settings of a git config.
std::vector<GitSetting> sift_git(const GitConfig& config, SettingsFilter& filter);
// Ends with a line at which git stops, if it would stop in the original.
std::string git_text(const std::vector<GitSetting>& settings, bool is_whole);

// Each gives the new file, or nothing if the old one cannot be parsed.
using Sifted = std::optional<std::string>;
Sifted sift_cargo(std::string_view text, SettingsFilter& filter);
Sifted sift_npm(std::string_view text, SettingsFilter& filter);
Sifted sift_pip(std::string_view text, SettingsFilter& filter);
Sifted sift_conda(std::string_view text, SettingsFilter& filter);
Sifted sift_maven(std::string_view text, SettingsFilter& filter);
Sifted sift_go(std::string_view text, SettingsFilter& filter);

// In double quotes, as JSON, TOML and YAML all read it.
std::string in_double_quotes(std::string_view text);

}  // namespace cordon
