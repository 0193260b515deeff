#pragma once

#include <vector>

#include "host/facts.hpp"

// A repository names other paths: its git folder, borrowed objects, files of settings. A command
// may have written those names, so they grant nothing. They only say what the user could grant.
namespace cordon {

struct GitPointer {
  HostPath target;
  enum Kind { kGitFolder, kData, kSetting } kind;
};

// Returns the targets outside the workspace that exist and have the shape that git expects there.
std::vector<GitPointer> follow_git_pointers(Resolver& resolver, const HostFacts& facts);

// Completes `facts.git` for each target that the policy grants.
void add_granted_git(Resolver& resolver, HostFacts& facts);

}  // namespace cordon
