#include "supervise/cgroup/outer_limits.hpp"

#include "base/path.hpp"
#include "supervise/cgroup/folder.hpp"

namespace cordon {
namespace {

// This takes half the system calls of read_if_regular(). It gives "" for what cannot be read.
std::string kernel_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> bytes;
  const ssize_t size = file ? read(file.get(), bytes.data(), bytes.size()) : 0;
  return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// Cgroup v1 writes "no limit" as a huge number.
Limit limit_in(std::string_view text) {
  const auto number = keyed_number(text, {});
  return number && *number < uint64_t{1} << 62 ? number : Limit();
}

// This finds only those of memory, cpu and v2.
OwnCgroups cgroups_at_usual_places() {
  OwnCgroups own;
  const std::string membership = kernel_file("/proc/self/cgroup");
  for (const auto line : split(membership, '\n')) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    const std::string_view names = line.substr(first + 1, second - first - 1);
    const auto add = [&](std::string_view controller) {
      const std::string mount = normal_path(concat(kCgroupMount, "/", names));
      own.emplace(controller,
                  OwnCgroup{normal_path(concat(mount, line.substr(second + 1))), mount});
    };
    if (names.empty()) add("");
    for (const auto name : split(names, ',')) {
      if (name == "memory" || name == "cpu") add(name);
    }
  }
  return own;
}

class Reader {
 public:
  explicit Reader(const std::string& memory_info)
      : total_(field(memory_info, "MemTotal:")),
        found_{.available_memory = field(memory_info, "MemAvailable:")} {}

  // Returns false if the caller's cgroups are not where `own` says.
  bool read(const OwnCgroups& own) {
    const auto memory = own.find("memory"), cpu = own.find("cpu"), unified = own.find("");
    if (memory != own.end() && !climb(memory->second, &Reader::read_v1_memory)) return false;
    if (cpu != own.end() && !climb(cpu->second, &Reader::read_v1_cpu)) return false;
    if (memory == own.end() && unified != own.end())
      return climb(unified->second, &Reader::read_v2);
    // On v1, a kill counts only in the cgroup of its victim.
    if (found_.memory_max) found_.oom_counter = memory->second.folder + "/memory.oom_control";
    return true;
  }

  const OuterLimits& found() const { return found_; }

 private:
  // Where /proc hides the file, nothing bounds the memory but the cgroups.
  static uint64_t field(const std::string& memory_info, std::string_view name) {
    for (const auto line : split(memory_info, '\n')) {
      if (line.starts_with(name))
        return keyed_number(line.substr(name.size()), {}).value_or(0) << 10;
    }
    return host_memory();
  }

  bool climb(const OwnCgroup& own, bool (Reader::*read_one)(const std::string&)) {
    for (const auto& folder : cgroups_upward(own.folder, own.mount)) {
      const bool has_files = (this->*read_one)(folder);
      if (!has_files && folder == own.folder && access(folder.c_str(), F_OK) < 0) return false;
    }
    return true;
  }

  // The kernel drops cached files before it kills, so they count as available.
  void note_room(uint64_t limit, const std::string& folder, const char* usage, const char* prefix) {
    if (limit >= total_) return;
    const std::string parts = kernel_file(folder + "/memory.stat");
    const uint64_t cached = keyed_number(parts, concat(prefix, "active_file")).value_or(0) +
                            keyed_number(parts, concat(prefix, "inactive_file")).value_or(0);
    const uint64_t used = keyed_number(kernel_file(join_path(folder, usage)), {}).value_or(0);
    const uint64_t held = used - std::min(used, cached);
    found_.available_memory = std::min(found_.available_memory, limit - std::min(limit, held));
  }

  bool read_v1_memory(const std::string& folder) {
    const std::string text = kernel_file(folder + "/memory.limit_in_bytes");
    const Limit limit = limit_in(text);
    tighten(found_.memory_max, limit);
    if (limit) note_room(*limit, folder, "memory.usage_in_bytes", "total_");
    return !text.empty();
  }

  bool read_v1_cpu(const std::string& folder) {
    const std::string text = kernel_file(folder + "/cpu.cfs_quota_us");
    if (const Limit quota = limit_in(text)) {
      tighten(found_.millicpus,
              millicpus_of(quota, limit_in(kernel_file(folder + "/cpu.cfs_period_us"))));
    }
    return !text.empty();
  }

  bool read_v2(const std::string& folder) {
    tighten(found_.millicpus, millicpus_in(kernel_file(folder + "/cpu.max")));
    const std::string text = kernel_file(folder + "/memory.max");
    if (text.empty()) return false;
    Limit limit = limit_in(text);
    const Limit high = limit_in(kernel_file(folder + "/memory.high"));
    if (limit && *limit <= found_.memory_max.value_or(kNoLimit)) {
      found_.memory_max = limit;
      found_.oom_counter = folder + "/memory.events";
    }
    tighten(found_.memory_high, high);
    tighten(limit, high);
    if (limit) note_room(*limit, folder, "memory.current", "");
    return true;
  }

  const uint64_t total_;
  OuterLimits found_;
};

}  // namespace

Limits OuterLimits::summary() const {
  Limits limits{.memory = memory_max, .millicpus = millicpus};
  tighten(limits.memory, memory_high);
  return limits;
}

uint64_t OuterLimits::private_bytes(const Limits& own) const {
  constexpr uint64_t kMebibyte = 1 << 20;
  // The other half is for the command's processes, and for what else is running.
  const uint64_t half = std::max(available_memory / 2 / kMebibyte, uint64_t{1}) * kMebibyte;
  // The folders count toward --memory, so one that fits is bound enough.
  const bool fits = is_limited(own.memory) && *own.memory <= available_memory;
  return fits ? std::max(half, *own.memory) : half;
}

uint64_t OuterLimits::oom_kills() const {
  return oom_counter.empty() ? 0 : keyed_number(kernel_file(oom_counter), "oom_kill").value_or(0);
}

OuterLimits read_outer_limits() {
  const std::string memory_info = kernel_file("/proc/meminfo");
  if (Reader usual(memory_info); usual.read(cgroups_at_usual_places())) return usual.found();
  Reader exact(memory_info);
  exact.read(own_cgroups());
  return exact.found();
}

}  // namespace cordon
