#pragma once

#include <string>

#include "host/facts.hpp"

namespace cordon {

// Reads the ELF headers of the programs that a command names, and of their libraries. Returns the
// folders that hold a loader or a library which they need, and which the sandbox does not show.
// A start never calls it. A command may have written those headers, so the answer grants nothing.
Strings missing_library_folders(const Policy& policy, const HostFacts& facts,
                                const Strings& command);

// Names the grants for those folders, to the user of a run that has failed.
void name_missing_libraries(const Policy& policy, const HostFacts& facts, const Strings& command);

}  // namespace cordon
