#pragma once

#include <string>

#include "host/caller.hpp"

namespace cordon {

// Reads the start of a script, and returns the absolute paths of what it hands over to: the
// interpreter of its first line, and the program, jar or package of each `exec`.
Strings launched_by(const std::string& script, const Caller& caller);

}  // namespace cordon
