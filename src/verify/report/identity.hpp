#pragma once

#include <map>
#include <string>

#include "verify/suite.hpp"

namespace cordon::verify {

// What the verdict depends on, by the names that the report uses, apart from the backend. None
// holds the workspace's path. Stops the run if one cannot be established.
std::map<std::string, std::string> identify(const VerifyJob& job, const VerifyReport& report);

// From what a stage's receipt says of it.
std::string identify_backend(const Receipt& receipt);

}  // namespace cordon::verify
