#include <sched.h>
#include <sys/prctl.h>

#include <csignal>

#include "base/error.hpp"
#include "confine/lockdown.hpp"
#include "runner/pool/system.hpp"

namespace cordon {

size_t usable_cpus() {
  cpu_set_t cpus;  // too small only where there are more
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

void part_from_pool(const std::vector<int>& kept) {
  check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a supervisor to the pool");
  close_all_but(kept);
}

}  // namespace cordon
