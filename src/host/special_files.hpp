#pragma once

#include <vector>

#include "host/resolver.hpp"
#include "policy/policy.hpp"

namespace cordon {

struct HostFacts;

// Files in the workspace and the grants that give more than the mount that they lie on.
struct SpecialFiles {
  // These are masked where Landlock cannot guard them: a FIFO takes writes on a read-only mount,
  // and a socket takes connections on any.
  std::vector<HostPath> endpoints;
  // These are kept read-only from root's command: a write through mmap does not take away a file's
  // setuid or setgid bit, or its capabilities.
  std::vector<HostPath> privileged;
  bool needs_write_rules = false;  // something read-only relies on Landlock to guard its FIFOs
  bool may_miss_fifos = false;     // something read-only has only those masks
};

// The first versions of Landlock's ABI that can let a file move to another folder, and that can
// refuse a socket by its path.
inline constexpr int kLandlockRenames = 2;
inline constexpr int kLandlockSocketPaths = 9;

// Call it once `facts` has the workspace, its git data and the grants.
SpecialFiles find_special_files(const Policy& policy, const HostFacts& facts, Resolver& resolver);

}  // namespace cordon
