#pragma once

#include "workspace/copy/copy.hpp"

namespace cordon {

// Records how things were when a run began.
struct StartState {
  std::string workspace;
  int64_t time_ns;     // by the clock of files' times
  Tree folders;        // of the real tree, as far as they could be listed
  Paths skipped;       // never part of the changes
  Paths mount_points;  // that the sandbox makes in the copy, and the folders that it makes for them
};
StartState read_start_state(const std::string& source);

// The reasons for leaving out a mode, with which no content is left behind, start with this.
inline constexpr std::string_view kOnlyMode = "only its mode";

// Writes into a folder how `copy` differs from its source, and returns what it could not keep. If
// it throws, it leaves nothing there, and can be called again.
Omissions keep_changes(TreeCopy& copy, const StartState& start, int folder);

}  // namespace cordon
