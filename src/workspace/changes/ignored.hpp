#pragma once

#include "workspace/changes/changes.hpp"

namespace cordon {

// Returns the outermost paths at and beneath which git ignores every change. It asks the real
// workspace, whose rules and index the command could not touch. If git fails, it returns none.
Paths find_ignored(const Changes& changes);

}  // namespace cordon
