#include "supervise/cgroup/folder.hpp"

namespace cordon {
namespace {

class CgroupV2 : public Cgroup {
 public:
  CgroupV2(const Limits& limits, const std::string& parent, const OwnCgroups& own, bool nested)
      : folder_(parent) {
    for (const auto& name : nested ? v1_controllers(limits) : Strings()) {
      if (name != "cpuacct") write_existing("cgroup.subtree_control", "+" + name, folder_.fd());
    }
    if (nested) folder_.add_inner();
    if (is_limited(limits.memory)) limit_memory(*limits.memory);
    if (is_limited(limits.millicpus)) {
      folder_.set_limit("cpu.max", concat(cpu_quota_us(*limits.millicpus), " ", kCpuPeriodUs));
    }
    if (is_limited(limits.pids)) folder_.set_limit("pids.max", concat(*limits.pids));
    if (!own.contains("")) return;
    applied();  // it has to give the run's own limits, and not the inherited ones
    inherit_limits(own.at(""), folder_.path());
  }

  CgroupV2(const Limits& limits, const CgroupFolder::Adopted& theirs) : folder_(theirs) {
    if (is_limited(limits.memory))
      events_ = Fd(openat(folder_.fd(), "memory.events", O_RDONLY | O_CLOEXEC));
  }

  bool can_swap() const {
    return events_ && folder_.can_limit_swap("memory.swap.max") &&
           folder_.number("memory.swap.max") != 0;
  }

  const char* version() const override { return "v2"; }
  CgroupEntry entry() const override { return {.folder = folder_.leaf_fd()}; }
  std::map<std::string, Show> folders_to_show() const override {
    return {{kCgroupMount, Show{folder_.leaf_path()}}};
  }

  OwnCgroups places() const override { return {{"", {folder_.path(), ""}}}; }

  // A cgroup that hands controllers down can hold no process itself.
  CgroupEntry share_among_commands() override {
    constexpr const char* kHelpers = "helpers";
    if (events_) write_existing("memory.oom.group", "0", folder_.fd());
    events_.reset();
    if (!helpers_) {
      check(mkdirat(folder_.fd(), kHelpers, 0755), "make a cgroup in", folder_.path());
      helpers_ = open_file(kHelpers, O_RDONLY | O_DIRECTORY, 0, folder_.fd());
    }
    return {.folder = helpers_.get()};
  }

  Limits read_limits() const override {
    return {.memory = folder_.number("memory.max"),
            .millicpus = millicpus_in(folder_.text("cpu.max")),
            .pids = folder_.number("pids.max")};
  }

  pollfd memory_alarm() const override { return {events_.get(), POLLPRI}; }

  bool killed_for_memory() override {
    // An engine removes its cgroup as soon as the container has ended.
    if (events_ && !path_exists("memory.events", folder_.fd())) events_.reset();
    if (!events_) return false;
    check(lseek(events_.get(), 0, SEEK_SET), "read", "memory.events");
    return keyed_number(read_all(events_.get()), "oom_kill").value_or(0) > 0;
  }

  std::optional<uint64_t> total_cpu_ms() const override {
    const auto microseconds = folder_.number("cpu.stat", "usage_usec");
    return microseconds ? std::optional(*microseconds / 1000) : std::nullopt;
  }

  std::optional<uint64_t> peak_memory() const override { return folder_.number("memory.peak"); }

  std::optional<bool> pids_limit_hit() const override {
    return folder_.counted("pids.events", "max");
  }

 private:
  void limit_memory(uint64_t bytes) {
    folder_.set_limit("memory.max", concat(bytes));
    if (folder_.can_limit_swap("memory.swap.max")) folder_.set_limit("memory.swap.max", "0");
    write_existing("memory.oom.group", "1", folder_.fd());
    events_ = open_file("memory.events", O_RDONLY, 0, folder_.fd());
  }

  CgroupFolder folder_;
  Fd events_, helpers_;
};

}  // namespace

std::unique_ptr<Cgroup> make_cgroup_v2(const Limits& limits, const std::string& parent,
                                       const OwnCgroups& own, bool nested) {
  return std::make_unique<CgroupV2>(limits, parent, own, nested);
}

std::unique_ptr<Cgroup> adopt_cgroup_v2(const Limits& limits, const std::string& folder) {
  auto cgroup = std::make_unique<CgroupV2>(limits, CgroupFolder::Adopted{folder});
  return cgroup->can_swap() ? nullptr : std::move(cgroup);
}

}  // namespace cordon
