#include <unistd.h>

#include <algorithm>

#include "runner/pool/system.hpp"

namespace cordon {

size_t usable_cpus() { return std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L); }

void unshare_memory() {}

}  // namespace cordon
