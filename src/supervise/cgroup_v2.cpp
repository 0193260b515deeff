#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "supervise/cgroup_folder.hpp"

namespace cordon {
namespace {

class CgroupV2 : public Cgroup {
 public:
  CgroupV2(const Limits& limits, const std::string& parent) : folder_(parent) {
    if (is_limited(limits.memory)) limit_memory(*limits.memory);
    if (is_limited(limits.millicpus)) {
      folder_.write("cpu.max", concat(cpu_quota_us(*limits.millicpus), " ", kCpuPeriodUs));
    }
    if (is_limited(limits.pids)) folder_.write("pids.max", concat(*limits.pids));
  }

  const char* version() const override { return "v2"; }
  CgroupEntry entry() const override { return {.folder = folder_.fd()}; }

  Limits applied() const override {
    Limits limits;
    limits.memory = folder_.number("memory.max");
    if (const auto quota = folder_.number("cpu.max"))
      limits.millicpus = *quota * 1000 / kCpuPeriodUs;
    limits.pids = folder_.number("pids.max");
    return limits;
  }

  pollfd memory_alarm() const override { return {events_.get(), POLLPRI}; }

  bool killed_for_memory() override {
    if (!events_) return false;
    check(lseek(events_.get(), 0, SEEK_SET), "read", "memory.events");
    return keyed_number(read_all(events_.get()), "oom_kill").value_or(0) > 0;
  }

  std::optional<uint64_t> cpu_ms() const override {
    const auto microseconds = folder_.number("cpu.stat", "usage_usec");
    return microseconds ? std::optional(*microseconds / 1000) : std::nullopt;
  }

  std::optional<uint64_t> peak_memory() const override { return folder_.number("memory.peak"); }

  std::optional<bool> pids_limit_hit() const override {
    const auto refusals = folder_.number("pids.events", "max");
    return refusals ? std::optional(*refusals > 0) : std::nullopt;
  }

 private:
  void limit_memory(uint64_t bytes) {
    folder_.write("memory.max", concat(bytes));
    if (folder_.has("memory.swap.max")) {
      folder_.write("memory.swap.max", "0");
    } else if (host_has_swap()) {
      throw Refusal("--memory cannot keep the run out of swap, which this kernel does not count",
                    "boot with swapaccount=1, or run: sudo swapoff -a");
    }
    folder_.write("memory.oom.group", "1");
    events_ = open_file("memory.events", O_RDONLY, 0, folder_.fd());
  }

  CgroupFolder folder_;
  Fd events_;
};

}  // namespace

bool prepare_v2_parent(const Limits& limits, const std::string& parent) {
  const std::string control = join_path(parent, "cgroup.subtree_control");
  const auto enabled = read_if_regular(control);
  if (!enabled || access(join_path(parent, "cgroup.procs").c_str(), W_OK) < 0) return false;
  std::string wanted;
  for (const auto& controller : v1_controllers(limits)) {
    // v2 counts CPU time without a controller.
    if (controller != "cpuacct" && !contains(split(trim(*enabled), ' '), controller)) {
      wanted += concat("+", controller, " ");
    }
  }
  if (wanted.empty()) return true;
  // Enabling only cpu or pids beside processes succeeds, and turns the cgroup into a threaded one.
  const bool is_top = !path_exists(join_path(parent, "cgroup.type"));
  if (!is_top && !read_if_regular(join_path(parent, "cgroup.procs")).value_or("").empty()) {
    return false;
  }
  const Fd file(open(control.c_str(), O_WRONLY | O_CLOEXEC));
  return file && write(file.get(), wanted.data(), wanted.size()) >= 0;
}

std::unique_ptr<Cgroup> make_cgroup_v2(const Limits& limits, const std::string& parent) {
  return std::make_unique<CgroupV2>(limits, parent);
}

}  // namespace cordon
