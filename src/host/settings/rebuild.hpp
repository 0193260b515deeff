#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"
#include "host/git/config.hpp"
#include "policy/policy.hpp"

// Tools' settings files, written anew from the keys that policies/settings.json allows.
namespace cordon {

inline constexpr size_t kLargestSettings = size_t{1} << 20;

// These are in the order of policies/settings.json.
enum class SettingsFormat {
  kGit,
  kCargo,
  kNpm,
  kPip,
  kConda,
  kMaven,
  kGo,
  kMise,
  kUv,
  kPoetry,
  kBun,
  kYarn,
  kYarnClassic,
  kBundler,
  kGradle,
  kMavenToolchains
};

// A path that a setting names, and that comes with the tool as a part of its toolchain.
struct NamedPath {
  enum Kind { kCache, kJdk, kTruststore, kHooks } kind;
  std::string path;       // as it is written
  std::string_view part;  // of a cache, the folder in it that holds the downloads
};

struct Rebuilt {
  std::string text;
  // A key, a part of a value or a comment was left out, so the original may not be shown.
  bool withholds = false;
  bool withholds_values = false;  // more than comments
  bool is_parsed = true;
  Strings named_files;  // that the kept keys name, such as a bundle of certificates
  std::vector<NamedPath> named_paths;
};

// In a network of the sandbox's own, the host's proxy is out of reach and would displace Cordon's.
enum class Proxies { kKeep, kDrop };
// Without mounts, a cache that a setting has moved could not be written.
enum class Caches { kKeep, kDrop };
Proxies proxies_under(const Policy& policy);
Caches caches_under(const Policy& policy);

Rebuilt rebuild_settings(SettingsFormat format, std::string_view text,
                         Proxies proxies = Proxies::kKeep, Caches caches = Caches::kKeep);

// Rebuilds the options of a runtime, such as the value of MAVEN_OPTS.
Rebuilt rebuild_options(std::string_view options, Proxies proxies, Caches caches);

// Puts "~" in place of a leading "${user.home}", and of the like.
std::string without_home_reference(std::string_view path);

// Returns the list of `variables` in policies/toolchains.json that has this name, or "".
std::string_view variable_rule(std::string_view name);
// Returns what a command may see of one of the caller's variables, if anything.
std::optional<std::string> shown_variable(std::string_view name, std::string_view value,
                                          Proxies proxies, Caches caches);

// Finds build.rustc-wrapper in the text of Cargo's config.
std::optional<std::string> cargo_rustc_wrapper(std::string_view text);

// Whether git, given this setting, runs no program, reads no further config and uses no other
// working tree or hooks. So core.worktree is not inert, although `git submodule` writes it.
bool is_inert(const GitSetting& setting);

// Takes the userinfo, query and fragment out of each URL in a text such as a reflog.
std::string without_url_credentials(std::string_view free_text);

}  // namespace cordon
