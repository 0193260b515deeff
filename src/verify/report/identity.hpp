#pragma once

#include <map>
#include <string>

#include "verify/suite.hpp"

namespace cordon::verify {

// Returns what the verdict depends on, apart from the backend, by the report's names. No value
// holds the workspace's path. It stops the run if one cannot be established.
std::map<std::string, std::string> identify(const VerifyJob& job, const VerifyReport& report);

// Returns those of the dimensions that are the same for any tree and any checks.
std::map<std::string, std::string> identify_surroundings(const VerifyJob& job);

// Names the backend by what a stage's receipt says of it.
std::string identify_backend(const Receipt& receipt);

// Returns the bytes by which the linker named this program's code, or "" if it did not.
std::string own_build_id();

}  // namespace cordon::verify
