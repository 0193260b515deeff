#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "supervise/cgroup/folder.hpp"

namespace cordon {
namespace {

constexpr const char* kWithSwap = "memory.memsw.limit_in_bytes";

class CgroupV1 : public Cgroup {
 public:
  CgroupV1(const Limits& limits, const OwnCgroups& own, bool nested) : own_(own) {
    for (const auto& controller : v1_controllers(limits)) {
      // Controllers that are mounted together share a folder.
      const OwnCgroup& parent = own.at(controller);
      const auto [entry, is_new] = folders_.try_emplace(parent.mount, parent.folder);
      CgroupFolder& made = entry->second;
      controllers_[controller] = &made;
      if (!is_new) continue;
      if (nested) made.add_inner();
      tasks_.push_back(open_file("tasks", O_WRONLY, 0, made.leaf_fd()));
    }
    if (const auto* memory = folder("memory")) {
      memory->set_limit("memory.limit_in_bytes", concat(*limits.memory));
      if (memory->can_limit_swap(kWithSwap)) memory->set_limit(kWithSwap, concat(*limits.memory));
      // A parent that pauses at its limit hands that setting down.
      write_existing("memory.oom_control", "0", memory->fd());
      watch_memory(*memory);
    }
    if (const auto* cpu = folder("cpu")) {
      cpu->set_limit("cpu.cfs_quota_us", concat(cpu_quota_us(*limits.millicpus)));
    }
    if (const auto* pids = folder("pids")) pids->set_limit("pids.max", concat(*limits.pids));
  }

  CgroupV1(const Limits& limits, const OwnCgroups& theirs) {
    for (const auto& controller : v1_controllers(limits)) {
      const auto& [path, mount] = theirs.at(controller);
      controllers_[controller] =
          &folders_.try_emplace(mount, CgroupFolder::Adopted{path}).first->second;
    }
    const auto* memory = folder("memory");
    if (memory && faccessat(memory->fd(), "cgroup.event_control", W_OK, 0) == 0) {
      watch_memory(*memory);
    } else if (memory) {
      watch_memory_by_the_clock();
    }
  }

  bool can_swap() const {
    const auto* memory = folder("memory");
    return memory && memory->can_limit_swap(kWithSwap) &&
           memory->number(kWithSwap) != applied().memory;
  }

  const char* version() const override { return "v1"; }

  CgroupEntry entry() const override {
    CgroupEntry entry;
    for (const Fd& tasks : tasks_) entry.tasks.push_back(tasks.get());
    return entry;
  }

  std::map<std::string, Show> folders_to_show() const override {
    std::map<std::string, Show> shown;
    for (const auto& [mount, made] : folders_) shown.emplace(mount, Show{made.leaf_path()});
    if (folder("memory")) list_v1_mounts(own_, shown);
    return shown;
  }

  OwnCgroups places() const override {
    OwnCgroups places = own_;
    places.erase("");
    for (auto& [controller, place] : places) {
      const auto made = folders_.find(place.mount);
      if (made == folders_.end()) continue;
      // A kill for memory is counted only in the cgroup of its process.
      place.folder = controller == "memory" ? made->second.leaf_path() : made->second.path();
    }
    return places;
  }

  CgroupEntry share_among_commands() override {
    alarm_.reset();
    return entry();
  }

  Limits read_limits() const override {
    return {.memory = number("memory", "memory.limit_in_bytes"),
            .millicpus =
                millicpus_of(number("cpu", "cpu.cfs_quota_us"), number("cpu", "cpu.cfs_period_us")),
            .pids = number("pids", "pids.max")};
  }

  pollfd memory_alarm() const override { return {alarm_.get(), POLLIN}; }

  bool killed_for_memory() override {
    if (!alarm_) return false;
    eventfd_t count = 0;
    // The alarm rings before the kill is counted, and also for a parent that is out of memory.
    for (int tries = eventfd_read(alarm_.get(), &count) == 0 && !by_the_clock_ ? 200 : 0;;
         --tries) {
      if (folder("memory")->counted("memory.oom_control", "oom_kill").value_or(false)) return true;
      if (tries == 0) return false;
      usleep(1000);
    }
  }

  std::optional<uint64_t> total_cpu_ms() const override {
    const auto nanoseconds = number("cpuacct", "cpuacct.usage");
    return nanoseconds ? std::optional(*nanoseconds / 1'000'000) : std::nullopt;
  }

  std::optional<uint64_t> peak_memory() const override {
    return number("memory", "memory.max_usage_in_bytes");
  }

  std::optional<bool> pids_limit_hit() const override {
    return folder("pids") ? folder("pids")->counted("pids.events", "max") : std::nullopt;
  }

 private:
  const CgroupFolder* folder(const std::string& controller) const {
    const auto found = controllers_.find(controller);
    return found == controllers_.end() ? nullptr : found->second;
  }

  std::optional<uint64_t> number(const std::string& controller, const std::string& file) const {
    return folder(controller) ? folder(controller)->number(file) : std::nullopt;
  }

  void watch_memory(const CgroupFolder& memory) {
    alarm_ = Fd(check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd"));
    // It rings in the cgroup whose limit was reached, and in all beneath that.
    const Fd control = open_file("memory.oom_control", O_RDONLY, 0, memory.leaf_fd());
    write_existing("cgroup.event_control", concat(alarm_.get(), " ", control.get()),
                   memory.leaf_fd());
  }

  // Only a cgroup's owner can ask for an alarm.
  void watch_memory_by_the_clock() {
    constexpr itimerspec kEvery{{0, 100'000'000}, {0, 100'000'000}};
    alarm_ = Fd(check(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "make a timer"));
    check(timerfd_settime(alarm_.get(), 0, &kEvery, nullptr), "set a timer");
    by_the_clock_ = true;
  }

  std::map<std::string, CgroupFolder> folders_;  // by where their hierarchy is mounted
  const OwnCgroups own_;
  std::map<std::string, const CgroupFolder*> controllers_;
  std::vector<Fd> tasks_;
  Fd alarm_;
  bool by_the_clock_ = false;
};

}  // namespace

void list_v1_mounts(const OwnCgroups& own, std::map<std::string, Show>& shown) {
  for (const char* controller : {"memory", "cpu", "cpuacct", "cpuset"}) {
    const auto found = own.find(controller);
    if (found == own.end()) continue;
    shown.emplace(found->second.mount,
                  Show{found->second.folder + "/notify_on_release", Access::kRead, false});
  }
}

std::unique_ptr<Cgroup> make_cgroup_v1(const Limits& limits, const OwnCgroups& own, bool nested) {
  return std::make_unique<CgroupV1>(limits, own, nested);
}

std::unique_ptr<Cgroup> adopt_cgroup_v1(const Limits& limits, const OwnCgroups& theirs) {
  auto cgroup = std::make_unique<CgroupV1>(limits, theirs);
  return cgroup->can_swap() ? nullptr : std::move(cgroup);
}

}  // namespace cordon
