#pragma once

#include <sys/types.h>

#include <string>
#include <variant>

#include "base/text.hpp"

// In a literal plan the user gives each mount and its place in the order, as with cordon-bwrap.
// Only the native backend applies such a plan.
namespace cordon {

// How a rule's target is reached. Symlinks above it are followed, but never out of the new root.
struct Placement {
  enum Need {
    kFolder,    // made if it is missing
    kFile,      // likewise
    kParent,    // the rule makes the target itself
    kExisting,  // nothing is made
  } need;
  mode_t mode = 0755;
  mode_t parent_mode = 0755;
};

// An empty folder, and nothing beyond that.
struct Folder {};
// A symlink. Anything else in its place is an error.
struct ExactSymlink {
  std::string to;
};
// A file with what a descriptor gives.
struct CopiedFile {
  int from;
  mode_t mode;
};
// The same, mounted over the target.
struct CopiedMount {
  int from;
  mode_t mode;
  bool read_only;
};
struct Chmod {
  mode_t mode;
};
struct NewFileSystem {
  std::string type;
  std::string options;   // as mount(8) takes them
  bool trusted = false;  // setuid bits and devices count
};
// An overlay of host folders.
struct Layers {
  Strings lower;            // topmost first
  std::string upper, work;  // if they are empty, writes go to memory
  bool writable = true;
};
// Makes the kernel's controls in a /proc read-only, where the caller could write them.
struct GuardProc {};
// Fails unless the target is the very file that a descriptor refers to.
struct SameAs {
  int descriptor;
};

using Literal = std::variant<Folder, ExactSymlink, CopiedFile, CopiedMount, Chmod, NewFileSystem,
                             Layers, GuardProc, SameAs>;

}  // namespace cordon
