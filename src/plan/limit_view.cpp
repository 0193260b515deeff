#include "plan/limit_view.hpp"

namespace cordon {
namespace {

// Uses ranges, as in "0-3,8", because glibc and Go read only the start of a long line.
std::string cpu_list(const std::vector<int>& cpus) {
  Strings ranges;
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    ranges.push_back(first == last ? concat(cpus[first]) : concat(cpus[first], "-", cpus[last]));
  }
  return join(ranges, ",") + "\n";
}

// procps, psutil and libuv expect these fields.
std::string memory_info(uint64_t bytes) {
  std::string text;
  for (const char* field : {"MemTotal", "MemFree", "MemAvailable"}) {
    text += concat(field, ": ", bytes / 1024, " kB\n");
  }
  for (const char* field : {"Buffers", "Cached", "SwapCached", "Active", "Inactive", "SwapTotal",
                            "SwapFree", "Shmem", "Slab", "SReclaimable"}) {
    text += concat(field, ": 0 kB\n");
  }
  return text;
}

}  // namespace

std::vector<Rule> plan_limit_view(const LimitView& view, bool nested) {
  std::vector<Rule> rules = view.cgroup;
  if (!view.cpus.empty()) {
    rules.push_back({"/sys/devices/system/cpu/online", Generate{cpu_list(view.cpus)}});
  }
  // The kernel gives no new /proc to a sandbox inside while a part of this one is covered.
  if (view.memory && !nested)
    rules.push_back({"/proc/meminfo", Generate{memory_info(*view.memory)}});
  return rules;
}

}  // namespace cordon
