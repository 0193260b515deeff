#pragma once

#include <map>
#include <string>

#include "workspace/git/plumbing.hpp"
#include "workspace/tree.hpp"

namespace cordon {

// What git's index says of a tracked path.
struct TrackedFile {
  std::string id;
  bool skips_worktree = false;
  int64_t changed_ns = 0, modified_ns = 0;  // of the file, when git last found it to match `id`
};
using IndexListing = std::map<std::string, TrackedFile, PathOrder>;

IndexListing list_index(const GitPlumbing& git);

}  // namespace cordon
