#pragma once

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
  bool is_npm_project = false;
};

// Whether the path belongs to the system's programs, libraries and configuration.
bool is_system_path(std::string_view path);
std::vector<HostPath> system_folders(Resolver& resolver);

// Finds what `search_path` needs, from policies/toolchains.json. It executes nothing.
ToolchainFacts find_toolchains(Resolver& resolver, const Caller& caller,
                               std::string_view search_path, const std::string& workspace);

}  // namespace cordon
