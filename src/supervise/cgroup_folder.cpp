#include "supervise/cgroup_folder.hpp"

#include <sys/sysinfo.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/mounts.hpp"

namespace cordon {

CgroupFolder::~CgroupFolder() {
  // The kernel can count a task for a moment after it has been reaped.
  for (int tries = 0; rmdir(path().c_str()) < 0 && errno == EBUSY && tries < 1000; ++tries) {
    usleep(100);
  }
}

bool CgroupFolder::has(const std::string& file) const { return path_exists(file, fd()); }

void CgroupFolder::write(const std::string& file, std::string_view value) const {
  write_existing(file, value, fd());
}

std::optional<uint64_t> CgroupFolder::number(const std::string& file, std::string_view key) const {
  const Fd opened(openat(fd(), file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!opened) return std::nullopt;
  return keyed_number(read_all(opened.get()), key);
}

std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key) {
  for (const auto line : split(text, '\n')) {
    const auto words = split(line, ' ');
    if (key.empty() && !words.empty()) return parse_unsigned(words[0]);
    if (words.size() == 2 && words[0] == key) return parse_unsigned(words[1]);
  }
  return std::nullopt;
}

void remove_cgroup(const std::string& path) { rmdir(path.c_str()); }

bool host_has_swap() {
  struct sysinfo info {};
  check(sysinfo(&info), "ask for the size of swap");
  return info.totalswap > 0;
}

OwnCgroups own_cgroups() {
  OwnCgroups own;
  const std::string membership = read_if_regular("/proc/self/cgroup").value_or("");
  const auto mounts = host_mounts();
  for (const auto line : split(membership, '\n')) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    const std::string_view path = line.substr(second + 1);
    auto controllers = split(line.substr(first + 1, second - first - 1), ',');
    const bool is_v2 = controllers.empty();
    if (is_v2) controllers.emplace_back();
    for (const auto& mount : mounts) {
      if (mount.type != (is_v2 ? "cgroup2" : "cgroup") || !is_within(path, mount.root) ||
          path.starts_with("/..") ||
          !(is_v2 || contains(split(mount.options, ','), controllers[0]))) {
        continue;
      }
      for (const auto controller : controllers) {
        own.emplace(controller, rebase_path(path, mount.root, mount.path));
      }
    }
  }
  return own;
}

Strings v1_controllers(const Limits& limits) {
  Strings controllers;
  if (is_limited(limits.memory)) controllers.emplace_back("memory");
  if (is_limited(limits.millicpus)) controllers.emplace_back("cpu");
  if (is_limited(limits.pids)) controllers.emplace_back("pids");
  if (is_limited(limits.cpu_time)) controllers.emplace_back("cpuacct");
  return controllers;
}

}  // namespace cordon
