#include "supervise/cgroup/cpu_reservation.hpp"

#include <sched.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "confine/affinity.hpp"
#include "supervise/cgroup/view.hpp"

namespace cordon {
namespace {

// With more runs than this on every CPU, it no longer matters which one a run gets.
constexpr int kRows = 32;

uint64_t host_memory() {
  struct sysinfo info {};
  check(sysinfo(&info), "ask for the size of memory");
  return uint64_t{info.totalram} * info.mem_unit;
}

}  // namespace

CpuReservation::CpuReservation(const Limits& limits, const Cgroup* cgroup,
                               const OuterLimits* outer) {
  if (is_limited(limits.millicpus)) choose_cpus((*limits.millicpus + 999) / 1000);
  if (is_limited(limits.memory)) view_.memory = std::min(*limits.memory, host_memory());
  if (!outer) return;
  view_.cgroup = view_cgroups(cgroup, *outer);
  view_.private_bytes = outer->private_bytes(limits);
}

// Each CPU has a numbered row of locks. No run takes lock N+1 while any lock N is free.
void CpuReservation::choose_cpus(size_t count) {
  std::vector<int> free = own_cpus();
  if (free.empty()) throw_errno("ask for the CPUs");
  if (count >= free.size()) {
    view_.cpus = std::move(free);
    return;
  }
  // The scheduler has put this process where there was room.
  std::rotate(free.begin(), std::find(free.begin(), free.end(), sched_getcpu()), free.end());
  for (int row = 0; view_.cpus.size() < count; ++row) {
    std::erase_if(free, [&](int cpu) {
      if (view_.cpus.size() == count || (row < kRows && !lock_cpu(cpu, row))) return false;
      view_.cpus.push_back(cpu);
      return true;
    });
  }
  std::sort(view_.cpus.begin(), view_.cpus.end());
}

// An abstract address is a lock that all users share and that a SIGKILL cannot leave behind.
// Nothing listens on it.
bool CpuReservation::lock_cpu(int cpu, int row) {
  Fd lock(check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  sockaddr_un address{AF_UNIX};
  const size_t length = concat("cordon-cpu-", cpu, "-", row).copy(address.sun_path + 1, 64);
  if (bind(lock.get(), reinterpret_cast<sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + 1 + length) < 0) {
    return false;
  }
  locks_.push_back(std::move(lock));
  return true;
}

}  // namespace cordon
