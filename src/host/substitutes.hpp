#pragma once

#include <map>
#include <string>

#include "policy/policy.hpp"

namespace cordon {

// A host folder that is shown, writable, in place of what the policy would show.
struct Substitute {
  std::string source;
  Identity owner;
  bool layered = false;  // through an overlay, so that `source` stays as it is; native only
};

// Where a run's writes go instead of the real folders, or instead of memory.
struct Substitutes {
  // By the path inside. In `copy` mode the workspace is always among them.
  std::map<std::string, Substitute, std::less<>> folders;
  // Host folders that are shown read-only, by the path inside, such as in a private git folder.
  std::map<std::string, std::string> read_only_sources;
  std::string layers;  // on disk, for what overlays are written; empty: in memory
  Strings read_only;   // files inside that stay as they are
  // Granted paths of the workspace that its copy lacks. The real ones are shown.
  Strings not_copied;
  std::string root;  // on disk, for a writable root: see image/root_folder.hpp
};

// The folder in `layers` that belongs to an overlay of `source`. It holds "upper" and "work",
// and may hold "masks", a layer that lies on `source`.
inline std::string layer_name(const std::string& source) {
  return concat(std::hash<std::string>()(source));
}

}  // namespace cordon
