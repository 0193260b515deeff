#pragma once

#include "workspace/copy.hpp"

namespace cordon {

// How the real tree was when a run began.
struct Beginning {
  int64_t time_ns;  // by the clock of files' times
  Tree folders;     // as far as they could be listed
};
Beginning note_beginning(const std::string& source);

// Writes into an empty folder how `copy` differs from its source, but for `skipped`, and returns
// what it could not keep. If it throws, the folder is empty again.
Omissions keep_changes(const Copy& copy, const Paths& skipped, const Beginning& began, int folder);

}  // namespace cordon
