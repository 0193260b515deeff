#include "supervise/cgroup/cpu_reservation.hpp"

#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/path.hpp"
#include "confine/affinity.hpp"
#include "supervise/cgroup/folder.hpp"

namespace cordon {
namespace {

// With more runs than this on every CPU, it no longer matters which one a run gets.
constexpr int kRows = 32;

// Shows the command's cgroup read-only where programs look for their own, with the limits that
// really bind it. A program sees no cgroup above its own, so a limit from there is laid over the
// file. `cgroup` is the run's, if it has one.
class CgroupView {
 public:
  CgroupView(const Cgroup* cgroup, const OuterLimits& outer) {
    if (cgroup) shown_ = cgroup->folders_to_show();
    if (outer.any()) {
      Limits limits = cgroup ? cgroup->applied() : Limits();
      tighten(limits.memory, outer.memory_max);
      tighten(limits.millicpus, outer.millicpus);
      const OwnCgroups own = own_cgroups();
      if (own.contains("memory") || own.contains("cpu")) {
        add_v1(limits, own);
      } else if (own.contains("")) {
        add_v2(limits, outer.memory_high, own.at(""));
      }
    }
    for (auto& [target, folder] : shown_) rules.push_back({target, std::move(folder), true});
  }

  std::vector<Rule> rules;

 private:
  using Files = std::map<std::string, std::string>;  // the contents of limit files, by name

  // Returns the run's cgroup, or else the caller's, which the command then stays in.
  std::string folder_at(const std::string& target, const OwnCgroup& own) const {
    const auto found = shown_.find(target);
    return found != shown_.end() && found->second.is_folder ? found->second.source : own.folder;
  }

  void show(const std::string& folder, const std::string& target, const Files& files) {
    shown_[target] = Show{folder};
    for (const auto& [name, value] : files) {
      const auto real = read_if_regular(join_path(folder, name));
      if (real && trim(*real) != value) {
        rules.push_back({join_path(target, name), Generate{value + "\n"}, true});
      }
    }
  }

  void add_v1(const Limits& limits, const OwnCgroups& own) {
    const auto add = [&](const char* controller, const Files& files) {
      if (const auto found = own.find(controller); found != own.end())
        show(folder_at(found->second.mount, found->second), found->second.mount, files);
    };
    if (limits.memory) add("memory", {{"memory.limit_in_bytes", concat(*limits.memory)}});
    if (limits.millicpus) {
      add("cpu", {{"cpu.cfs_quota_us", concat(cpu_quota_us(*limits.millicpus))},
                  {"cpu.cfs_period_us", concat(kCpuPeriodUs)}});
    }
    list_v1_mounts(own, shown_);
  }

  void add_v2(const Limits& limits, const Limit& memory_high, const OwnCgroup& own) {
    Files files;
    if (limits.memory) files["memory.max"] = concat(*limits.memory);
    if (memory_high) files["memory.high"] = concat(*memory_high);
    if (limits.millicpus)
      files["cpu.max"] = concat(cpu_quota_us(*limits.millicpus), " ", kCpuPeriodUs);
    if (limits.pids) files["pids.max"] = concat(*limits.pids);
    // A cgroup has a controller's files only if its parent hands that controller down.
    std::string folder = folder_at(kCgroupMount, own);
    const auto is_there = [&](const auto& file) {
      return path_exists(join_path(folder, file.first));
    };
    while (!std::ranges::all_of(files, is_there)) {
      if (folder == own.mount || !is_within(folder, own.mount)) return;
      folder = std::string(parent_path(folder));
    }
    show(folder, kCgroupMount, files);
  }

  std::map<std::string, Show> shown_;  // by target
};

}  // namespace

CpuReservation::CpuReservation(const Limits& limits, const Cgroup* cgroup,
                               const OuterLimits* outer) {
  if (is_limited(limits.millicpus)) choose_cpus((*limits.millicpus + 999) / 1000);
  if (is_limited(limits.memory)) view_.memory = std::min(*limits.memory, host_memory());
  if (!outer) return;
  view_.cgroup = CgroupView(cgroup, *outer).rules;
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
  std::ranges::sort(view_.cpus);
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
