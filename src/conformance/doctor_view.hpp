#pragma once

#include <string>

#include "base/program.hpp"

// Where `cordon doctor --tools` runs programs of the host's. A shim obeys the settings of the
// folder that it starts in, and those can name any program.
namespace cordon::conformance {

// From now on this process and its children find the workspace empty, but for the plain version
// numbers that it pins in `start` and in the folders above that.
void empty_workspace(const std::string& workspace, const std::string& start);

// Runs a program with no network, so that no shim downloads a toolchain.
Captured capture_offline(HostCommand command, uint64_t patience_ms);

}  // namespace cordon::conformance
