#pragma once

#include <string>

#include "host/git_index.hpp"

namespace cordon {

// A kill may have taken the guard process too. This does its work for the repositories at or
// beneath `paths` of the checkout, unless the run whose work is in `folder` found them there.
void disarm_after_kill(const std::string& folder, const std::string& workspace,
                       const Checkout& checkout, const Strings& paths);

}  // namespace cordon
