#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "host/resolver.hpp"

namespace cordon {

// Files go here if they cannot be put where their tool looks. A variable or a file names each.
inline constexpr std::string_view kSpareSettingsFolder = "/run/cordon";

// The tools' settings, as a sandbox has them.
struct SettingsFacts {
  // Lies over a host file, wherever that shows.
  struct Cover {
    HostPath file;
    std::string text;
  };
  // Stands where nothing of the host's shows.
  struct Copy {
    std::string text;
    mode_t mode = 0644;
    std::string source;  // of a package tool's settings, which count as a part of a toolchain
  };

  std::vector<Cover> covers;
  std::map<std::string, Copy> copies;  // by their paths inside
  std::vector<Link> links;             // on the way to those
  std::map<std::string, std::string> variables;
  std::map<std::string, std::string> cargo_configs;  // the user's, by their paths on the host
  std::set<std::string> unparsed;
  Strings trimmed;      // files that lost keys which this project may need
  Strings left_out;     // scripts and caches that it may need
  Strings named_paths;  // the parts of toolchains that only the user's settings led to

  // What git's settings name for the workspace's repository, where the command cannot see it.
  std::string missing_hooks, missing_lfs_store;
  std::string read_only_lfs_store;  // under --git write; the git folder, if it lies in that
  bool has_sparse_index = false;
};

struct HostFacts;

// Sets `facts.settings`, and counts each file that may not be shown as it is among the
// credentials. All the other paths have to be known. A grant may show `other_homes` too.
void find_settings(const Policy& policy, Resolver& resolver,
                   const std::set<std::string>& other_homes, HostFacts& facts);

// Tells the user of a run that has failed which files were not shown whole.
void name_trimmed_settings(const SettingsFacts& settings);

}  // namespace cordon
