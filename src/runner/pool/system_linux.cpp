#include <sched.h>

#include "runner/pool/system.hpp"

namespace cordon {

size_t usable_cpus() {
  cpu_set_t cpus;  // too small only where there are more
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

}  // namespace cordon
