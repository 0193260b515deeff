#pragma once

#include <optional>
#include <string>

#include "host/git/index.hpp"

namespace cordon {

// A kill may have taken the guard process too. This does its work for the repositories at or
// beneath `paths` of the checkout, unless they are `known` to have been there before the run.
void sanitize_after_kill(const std::optional<std::string>& known, const std::string& workspace,
                         const Checkout& checkout, const Strings& paths);

}  // namespace cordon
