#pragma once

#include <functional>

#include "policy/read.hpp"

namespace cordon {

// As with_extended(), and adds to `files` each file that it looked for, found or not.
Policy with_extended(Policy policy, const PolicySearch& search, Strings& files);

// As with_extended(), and calls `vet` before it reads a file that is named by its path. What a
// named policy extends is the user's own choice, and is not vetted.
using FileVet = std::function<void(const std::string& path)>;
Policy with_vetted(Policy policy, const PolicySearch& search, const FileVet& vet);

}  // namespace cordon
