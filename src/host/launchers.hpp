#pragma once

#include <string>

#include "host/caller.hpp"

namespace cordon {

// Reads the start of a script, and returns the absolute paths of what it hands over to: the
// interpreter of its first line, and the program, jar or package of each `exec`. Of an ELF
// program it returns the loader, unless that is the system's.
Strings launched_by(const std::string& script, const Caller& caller);

}  // namespace cordon
