#pragma once

#include "runner/request.hpp"

namespace cordon {

// Where make has started Cordon, lets a make inside share its job slots. It adds MAKEFLAGS, without
// the variables that may hold secrets, and the pipe or FIFO that holds the slots. A request that
// names MAKEFLAGS itself, or is under a ceiling, stays as it is.
void share_jobserver(RunRequest& request);

}  // namespace cordon
