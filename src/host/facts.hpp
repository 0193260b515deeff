#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/caller.hpp"
#include "host/git/facts.hpp"
#include "host/resolver.hpp"
#include "host/settings/facts.hpp"
#include "host/special_files.hpp"
#include "host/substitutes.hpp"
#include "host/toolchains.hpp"
#include "policy/policy.hpp"

namespace cordon {

enum class GrantKind { kRead, kWrite, kSocket, kDevice };

struct FoundGrant {
  GrantKind kind;
  HostPath source;
  std::string at;  // empty: at the source's own path
};

struct ImageAccount {
  std::string name, home;
};

// All that a plan needs to know about this host, for one policy.
struct HostFacts {
  Caller caller;
  HostPath home;
  std::optional<HostPath> state;
  std::optional<HostPath> workspace;
  HostPath start_folder;  // --chdir, or the current folder
  std::vector<HostPath> system;
  // With an image, which takes the place of the system and the toolchains.
  std::optional<std::map<std::string, std::string>> image_environment;
  std::string image_folder;                   // where a run with no workspace starts, if it says
  std::optional<ImageAccount> image_account;  // the command's, in a writable root
  ToolchainFacts toolchains;
  GitFacts git;
  SettingsFacts settings;
  std::vector<FoundGrant> grants;
  std::vector<HostPath> tmpfs;
  std::vector<HostPath> hidden;        // those that exist
  std::vector<HostPath> credentials;   // those that exist
  std::vector<HostPath> env_files;     // the first few that are masked only by default
  std::vector<HostPath> absent_masks;  // what would be masked if it existed
  std::string receipt_file;            // where that is among the hidden paths
  SpecialFiles special;
  Substitutes substitutes;

  // The files of /etc that a sandbox may replace.
  HostPath passwd, group, hosts, resolv_conf;
  std::string group_text, resolv_conf_text;
  std::map<std::string, std::string> ssh_includes;
  std::vector<HostPath> interfaces;  // the entries of /sys/class/net, under --net host
};

// Returns the PATH that the command gets.
std::string search_path(const Policy& policy, const Caller& caller);

// Takes a resolved policy. Refuses a grant that is missing or that escapes the workspace.
HostFacts gather_facts(const Policy& policy, Caller caller, Resolver& resolver);

}  // namespace cordon
