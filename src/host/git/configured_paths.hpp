#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/caller.hpp"
#include "host/git/config.hpp"
#include "host/git/layout.hpp"

namespace cordon {

// A path that git reads settings from, or runs, whether or not it exists.
struct ConfiguredPath {
  HostPath path;
  enum Kind { kConfig, kProgram } kind;  // a folder of hooks is a program
};

// Whether the folder holds a program under the name of one of git's hooks.
bool has_hook(Resolver& resolver, const std::string& folder);

// Follows the system's, the user's and a repository's settings to the paths that they name.
class ConfiguredPaths {
 public:
  ConfiguredPaths(Resolver& resolver, const Caller& caller)
      : resolver_(resolver), caller_(caller) {}

  // Finds them for git at work in `tree`. With no `folders`, it reads no repository's own settings.
  // Every include counts, whatever its condition.
  std::vector<ConfiguredPath> find(const std::string& tree, const GitFolders* folders);

 private:
  const HostPath& resolve(std::string_view base, const std::string& path);
  void add_config(const HostPath& file, int depth);
  void add_hooks(const HostPath& folder);
  void add_programs_in(const std::string& command);
  bool add(const HostPath& path, ConfiguredPath::Kind kind = ConfiguredPath::kProgram);

  Resolver& resolver_;
  const Caller& caller_;
  std::map<std::string, GitConfig> configs_;
  std::string tree_;
  std::map<std::string, ConfiguredPath> found_;
};

}  // namespace cordon
