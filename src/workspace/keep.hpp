#pragma once

#include "workspace/copy.hpp"

namespace cordon {

// Writes into an empty folder how `copy` differs from its source, but for `skipped`, and returns
// what it could not keep. If it throws, the folder is empty again. The copy was made at
// `started_ns`, by the clock of files' times.
Omissions keep_changes(const Copy& copy, const Paths& skipped, int64_t started_ns, int folder);

}  // namespace cordon
