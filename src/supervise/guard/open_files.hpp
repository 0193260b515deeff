#pragma once

#include <set>
#include <string>

#include "supervise/guard/mounter.hpp"

namespace cordon {

// Those of `targets` that a process of the sandbox can still reach past the mount that lies there:
// it opened or entered the path while the guard was down, or has mounts of its own.
std::set<std::string> reached_past_guards(Mounter& mounter, const std::set<std::string>& targets);

}  // namespace cordon
