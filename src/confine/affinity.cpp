#include "confine/affinity.hpp"

#include <sched.h>

namespace cordon {

std::vector<int> own_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) < 0) return {};
  std::vector<int> cpus;
  for (int cpu = 0, left = CPU_COUNT(&allowed); left > 0; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    cpus.push_back(cpu);
    --left;
  }
  return cpus;
}

bool keep_to_cpus(pid_t process, const std::vector<int>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  return sched_setaffinity(process, sizeof set, &set) == 0;
}

}  // namespace cordon
