#pragma once

#include <cstddef>
#include <functional>

namespace cordon {

// Calls `work` on ranges of at most `range` that cover [0, count), from several threads if there
// are many. All have ended when it returns or throws, so run() may follow. A signal can interrupt
// it. Work that waits for the disk gains from more than one thread for each CPU.
void in_parallel(size_t count, const std::function<void(size_t first, size_t end)>& work,
                 size_t range = 128, size_t threads_per_cpu = 1);

}  // namespace cordon
