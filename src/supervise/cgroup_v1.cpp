#include <sys/eventfd.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "supervise/cgroup_folder.hpp"

namespace cordon {
namespace {

class CgroupV1 : public Cgroup {
 public:
  CgroupV1(const Limits& limits, const OwnCgroups& parents) {
    for (const auto& controller : v1_controllers(limits)) {
      // Controllers that are mounted together share a folder.
      const auto [folder, is_new] =
          folders_.try_emplace(parents.at(controller), parents.at(controller));
      controllers_[controller] = &folder->second;
      if (is_new) tasks_.push_back(open_file("tasks", O_WRONLY, 0, folder->second.fd()));
    }
    if (const auto* memory = folder("memory")) limit_memory(*memory, *limits.memory);
    if (const auto* cpu = folder("cpu")) {
      cpu->write("cpu.cfs_period_us", concat(kCpuPeriodUs));
      cpu->write("cpu.cfs_quota_us", concat(cpu_quota_us(*limits.millicpus)));
    }
    if (const auto* pids = folder("pids")) pids->write("pids.max", concat(*limits.pids));
  }

  const char* version() const override { return "v1"; }

  CgroupEntry entry() const override {
    CgroupEntry entry;
    for (const Fd& tasks : tasks_) entry.tasks.push_back(tasks.get());
    return entry;
  }

  Limits applied() const override {
    Limits limits;
    limits.memory = number("memory", "memory.limit_in_bytes");
    if (const auto quota = number("cpu", "cpu.cfs_quota_us")) {
      limits.millicpus = *quota * 1000 / kCpuPeriodUs;
    }
    limits.pids = number("pids", "pids.max");
    return limits;
  }

  pollfd memory_alarm() const override { return {alarm_.get(), POLLIN}; }

  bool killed_for_memory() override {
    if (!alarm_) return false;
    eventfd_t count = 0;
    // The alarm rings before the kill is counted, and also for a parent that is out of memory.
    for (int tries = eventfd_read(alarm_.get(), &count) == 0 ? 200 : 0;; --tries) {
      if (number("memory", "memory.oom_control", "oom_kill").value_or(0) > 0) return true;
      if (tries == 0) return false;
      usleep(1000);
    }
  }

  std::optional<uint64_t> cpu_ms() const override {
    const auto nanoseconds = number("cpuacct", "cpuacct.usage");
    return nanoseconds ? std::optional(*nanoseconds / 1'000'000) : std::nullopt;
  }

  std::optional<uint64_t> peak_memory() const override {
    return number("memory", "memory.max_usage_in_bytes");
  }

  std::optional<bool> pids_limit_hit() const override {
    const auto refusals = number("pids", "pids.events", "max");
    return refusals ? std::optional(*refusals > 0) : std::nullopt;
  }

 private:
  const CgroupFolder* folder(const std::string& controller) const {
    const auto found = controllers_.find(controller);
    return found == controllers_.end() ? nullptr : found->second;
  }

  std::optional<uint64_t> number(const std::string& controller, const std::string& file,
                                 std::string_view key = {}) const {
    return folder(controller) ? folder(controller)->number(file, key) : std::nullopt;
  }

  void limit_memory(const CgroupFolder& memory, uint64_t bytes) {
    memory.write("memory.limit_in_bytes", concat(bytes));
    if (memory.has("memory.memsw.limit_in_bytes")) {
      memory.write("memory.memsw.limit_in_bytes", concat(bytes));
    } else if (host_has_swap()) {
      throw Refusal("--memory cannot keep the run out of swap, which this kernel does not count",
                    "boot with swapaccount=1, or run: sudo swapoff -a");
    }
    alarm_ = Fd(check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd"));
    const Fd control = open_file("memory.oom_control", O_RDWR, 0, memory.fd());
    // A parent that pauses at its limit hands that setting down.
    write_all(control.get(), "0");
    memory.write("cgroup.event_control", concat(alarm_.get(), " ", control.get()));
  }

  std::map<std::string, CgroupFolder> folders_;  // by parent
  std::map<std::string, const CgroupFolder*> controllers_;
  std::vector<Fd> tasks_;
  Fd alarm_;
};

}  // namespace

std::unique_ptr<Cgroup> make_cgroup_v1(const Limits& limits, const OwnCgroups& parents) {
  return std::make_unique<CgroupV1>(limits, parents);
}

}  // namespace cordon
