#pragma once

#include <sys/types.h>

#include <string>

namespace cordon::bwrap {

// How a step's target is reached. Symlinks above it are followed, but never out of the new root.
struct Placement {
  std::string target;  // as written
  enum Need {
    kFolderTarget,    // a folder is made if it is missing
    kFileTarget,      // a read-only file is made if it is missing
    kParentOnly,      // the step makes the target itself
    kExistingTarget,  // nothing is made
  } need;
  mode_t folder_mode = 0755, parent_mode = 0755;
  // bubblewrap's words for a target that cannot be reached, and for one that is a symlink.
  const char* unreachable = "Can't create file ";
  std::string at_symlink = "Can't mount on symlink destination " + target;
};

// Makes what `place` needs, and returns the target's path in `root` with no symlink above it.
std::string reach_target(int root, const Placement& place);

}  // namespace cordon::bwrap
