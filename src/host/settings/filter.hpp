#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "host/settings/rebuild.hpp"

namespace cordon {

// These are the parts of a key's name, outermost first.
using SettingsKey = std::span<const std::string_view>;

// Decides what comes through of one file. Each format's reader hands it every value that it finds,
// and writes the new file from the answers alone.
class SettingsFilter {
 public:
  SettingsFilter(std::string_view format, Proxies proxies, Caches caches = Caches::kKeep);

  // Returns what may be shown of a value, if its key is allowed.
  std::optional<std::string> pass(SettingsKey key, std::string_view value);
  // The same for one of Java's system properties, whatever the file's format.
  std::optional<std::string> pass_java_property(std::string_view name, std::string_view value);
  // Returns what may be shown of a name that the user chose, which may be a URL.
  std::string pass_name(std::string_view name);
  // A reader calls these for what it leaves out by itself.
  void withhold_comment() { result.withholds = true; }
  void withhold() { result.withholds = result.withholds_values = true; }

  Rebuilt result;  // all but its text

 private:
  std::optional<std::string> apply(std::string_view rule, std::string_view value);

  std::string_view keys_;
  Proxies proxies_;
  Caches caches_;
};

// Returns the allowed settings of a git config.
std::vector<GitSetting> sift_git(const GitConfig& config, SettingsFilter& filter);
// Ends with a line at which git stops, if it would stop in the original.
std::string git_text(const std::vector<GitSetting>& settings, bool is_whole);

// Each gives the new file, or nothing if the old one cannot be parsed.
using Sifted = std::optional<std::string>;
Sifted sift_toml(std::string_view text, SettingsFilter& filter);
Sifted sift_npm(std::string_view text, SettingsFilter& filter);
Sifted sift_pip(std::string_view text, SettingsFilter& filter);
Sifted sift_yaml(std::string_view text, SettingsFilter& filter);
Sifted sift_xml(std::string_view text, std::string_view root, SettingsFilter& filter);
Sifted sift_go(std::string_view text, SettingsFilter& filter);
Sifted sift_yarn_classic(std::string_view text, SettingsFilter& filter);
Sifted sift_bundler(std::string_view text, SettingsFilter& filter);
Sifted sift_gradle(std::string_view text, SettingsFilter& filter);
// Returns those of a runtime's options that are known to be harmless.
std::string sift_options(std::string_view options, SettingsFilter& filter);

// Quotes the text as JSON, TOML and YAML all read it.
std::string in_double_quotes(std::string_view text);

// Whether the text has nothing but letters, digits and `others`.
bool is_word(std::string_view text, std::string_view others);

// These two take one address as a whole, so that a password in it may hold even a space.
// Without a scheme, a URL is a path, a name or ssh's USER@HOST:PATH.
std::string clean_url(std::string_view url);
// Without a scheme, a proxy is [USER[:PASSWORD]@]HOST[:PORT].
std::string clean_proxy(std::string_view proxy);

}  // namespace cordon
