#pragma once

#include <set>
#include <string>
#include <vector>

#include "host/caller.hpp"
#include "host/resolver.hpp"

namespace cordon {

struct ToolchainFacts {
  std::vector<HostPath> read;
  std::vector<HostPath> caches;  // writable inside; the writes are thrown away
  std::vector<Link> links;       // on the way to any of these
  Strings roots;                 // installations, which may hold settings; "*" is any one name
  // Variables name these as places to write. They start empty, but for the parts above.
  std::vector<HostPath> private_folders;
  std::set<std::string_view> in_use;  // the first program of each home that applies
  std::string pnpm_store;             // set in a project of pnpm's
  Strings withheld_caches;            // settings name these, but they could be any folder
  bool is_npm_project = false;
};

// Whether the path belongs to the system's programs, libraries and configuration.
bool is_system_path(std::string_view path);
std::vector<HostPath> system_folders(Resolver& resolver);

// Returns the git working trees that hold `folder` and could be a workspace, the innermost first.
Strings checkouts_around(Resolver& resolver, const Caller& caller, std::string_view folder);

// Finds the files with these names in the folders above `folder`, where version managers look.
// Only in the home may one be a symlink, since a command or another user could have made others.
std::vector<const HostPath*> files_above(Resolver& resolver, const Caller& caller,
                                         std::string_view folder, std::string_view names);

// Finds what `search_path` needs, from policies/toolchains.json. It executes nothing.
ToolchainFacts find_toolchains(Resolver& resolver, const Caller& caller,
                               std::string_view search_path, const std::string& workspace);

// Adds what the user's settings `file` names. If that lies in a working tree, where a command may
// have edited it, a path is shown only if it is laid out as the setting implies.
struct NamedPath;
void add_named_paths(Resolver& resolver, const Caller& caller, const std::string& workspace,
                     const std::string& file, const std::vector<NamedPath>& paths,
                     ToolchainFacts& facts);

}  // namespace cordon
