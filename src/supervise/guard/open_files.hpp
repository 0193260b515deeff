#pragma once

#include <set>
#include <string>

#include "supervise/guard/mounter.hpp"

namespace cordon {

// Returns the `targets` that a process in the sandbox can reach in spite of their guards, because
// it opened or entered the path while the guard was down, or because it has mounts of its own.
std::set<std::string> reached_past_guards(Mounter& mounter, const std::set<std::string>& targets);

}  // namespace cordon
