#include "base/error.hpp"
#include "base/file.hpp"
#include "supervise/cgroup/folder.hpp"
#include "supervise/cgroup/inherit.hpp"

namespace cordon {
namespace {

class CgroupV2 : public Cgroup {
 public:
  CgroupV2(const Limits& limits, const std::string& parent, bool nested) : folder_(parent) {
    if (nested) add_inner(limits);
    if (is_limited(limits.memory)) limit_memory(*limits.memory);
    if (is_limited(limits.millicpus)) {
      folder_.set_limit("cpu.max", concat(cpu_quota_us(*limits.millicpus), " ", kCpuPeriodUs));
    }
    if (is_limited(limits.pids)) folder_.set_limit("pids.max", concat(*limits.pids));
  }

  CgroupV2(const Limits& limits, const CgroupFolder::Adopted& theirs) : folder_(theirs) {
    if (is_limited(limits.memory))
      events_ = Fd(openat(folder_.fd(), "memory.events", O_RDONLY | O_CLOEXEC));
  }

  void inherit(const std::vector<CgroupLimit>& limits) {
    applied();  // which is to give the run's own
    inherit_limits(limits, folder_.path());
  }

  bool can_swap() const {
    if (!events_) return false;
    if (folder_.has("memory.swap.max")) return folder_.number("memory.swap.max") != 0;
    refuse_if_host_swaps();
    return false;
  }

  const char* version() const override { return "v2"; }
  CgroupEntry entry() const override { return {.folder = folder_.leaf_fd()}; }
  std::vector<Rule> view() const override {
    return {{"/sys/fs/cgroup", Show{folder_.leaf_path()}, true}};
  }

  Limits read_limits() const override {
    Limits limits;
    limits.memory = folder_.number("memory.max");
    limits.millicpus = millicpus_in(folder_.text("cpu.max"));
    limits.pids = folder_.number("pids.max");
    return limits;
  }

  pollfd memory_alarm() const override { return {events_.get(), POLLPRI}; }

  bool killed_for_memory() override {
    if (!events_) return false;
    // An engine removes its cgroup as soon as the container has ended.
    if (!folder_.has("memory.events")) {
      events_.reset();
      return false;
    }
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
  void add_inner(const Limits& limits) {
    for (const auto& controller : v1_controllers(limits)) {
      if (controller != "cpuacct") folder_.write("cgroup.subtree_control", "+" + controller);
    }
    folder_.add_inner();
  }

  void limit_memory(uint64_t bytes) {
    folder_.set_limit("memory.max", concat(bytes));
    if (folder_.has("memory.swap.max")) {
      folder_.set_limit("memory.swap.max", "0");
    } else {
      refuse_if_host_swaps();
    }
    folder_.write("memory.oom.group", "1");
    events_ = open_file("memory.events", O_RDONLY, 0, folder_.fd());
  }

  CgroupFolder folder_;
  Fd events_;
};

}  // namespace

std::unique_ptr<Cgroup> make_cgroup_v2(const Limits& limits, const std::string& parent,
                                       const OwnCgroups& own, bool nested) {
  auto cgroup = std::make_unique<CgroupV2>(limits, parent, nested);
  if (own.contains("")) cgroup->inherit(limits_left_behind(own.at(""), parent));
  return cgroup;
}

std::unique_ptr<Cgroup> adopt_cgroup_v2(const Limits& limits, const std::string& folder) {
  auto cgroup = std::make_unique<CgroupV2>(limits, CgroupFolder::Adopted{folder});
  return cgroup->can_swap() ? nullptr : std::move(cgroup);
}

}  // namespace cordon
