#pragma once

#include "policy/read.hpp"

namespace cordon {

// As with_extended(), and adds to `files` each file that it looked for, found or not.
Policy with_extended(Policy policy, const PolicySearch& search, Strings& files);

}  // namespace cordon
