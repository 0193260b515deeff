#include "supervise/cgroup/folder.hpp"

#include <sys/sysinfo.h>

#include "base/path.hpp"
#include "host/mounts.hpp"

namespace cordon {

CgroupFolder::CgroupFolder(const std::string& parent) : folder_(claim_folder(parent, 0755)) {
  // Whatever the umask: a root caller's command reads its limits under another uid.
  fchmod(fd(), 0755);
}

CgroupFolder::CgroupFolder(const Adopted& adopted)
    : folder_{adopted.path, open_file(adopted.path, O_RDONLY | O_DIRECTORY)}, is_ours_(false) {}

CgroupFolder::~CgroupFolder() {
  if (!is_ours_) return;
  // The kernel can count a task for a moment after it has been reaped.
  for (int tries = 0; !remove_cgroup(folder_.path) && tries < 1000; ++tries) usleep(100);
}

void CgroupFolder::add_inner() {
  check(mkdirat(fd(), kInner, 0755), "make a cgroup in", folder_.path);
  inner_ = open_file(kInner, O_RDONLY | O_DIRECTORY, 0, fd());
  fchmod(inner_.get(), 0755);
}

std::string CgroupFolder::leaf_path() const {
  return inner_ ? join_path(folder_.path, kInner) : folder_.path;
}

bool CgroupFolder::can_limit_swap(const std::string& file) const {
  if (path_exists(file, fd())) return true;
  struct sysinfo info {};
  check(sysinfo(&info), "ask for the size of swap");
  if (info.totalswap == 0) return false;
  throw Refusal("--memory cannot keep the run out of swap, which this kernel does not count",
                "boot with swapaccount=1, or run: sudo swapoff -a");
}

void CgroupFolder::set_limit(const std::string& file, std::string_view value) const {
  write_existing(file, value, fd());
  if (inner_) write_existing(file, value, inner_.get());
}

std::optional<bool> CgroupFolder::counted(const std::string& file, std::string_view key) const {
  const auto count = number(file, key);
  if (!count) return std::nullopt;
  bool moved = *count > 0;
  // On v1, an event counts only in the cgroup of its process, and the command may have made more.
  const auto enter = [&](int parent, const std::string& name) {
    Fd folder(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const auto text = folder ? read_if_regular(file, folder.get()) : std::nullopt;
    moved = moved || keyed_number(text.value_or(""), key).value_or(0) > 0;
    return folder;
  };
  if (inner_ && !moved) walk_tree(kInner, fd(), {enter});
  return moved;
}

std::string CgroupFolder::text(const std::string& file) const {
  const Fd opened(openat(fd(), file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!opened) return "";
  // The kernel gives each of these small files whole.
  std::array<char, 1024> bytes;
  return {bytes.data(),
          static_cast<size_t>(check(read(opened.get(), bytes.data(), bytes.size()), "read", file))};
}

std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key) {
  for (const auto line : split(text, '\n')) {
    const auto words = split(line, ' ');
    if (key.empty() && !words.empty()) return parse_unsigned(words[0]);
    if (words.size() == 2 && words[0] == key) return parse_unsigned(words[1]);
  }
  return std::nullopt;
}

Limit millicpus_in(std::string_view text) {
  const auto words = split(trim(text), ' ');
  return words.size() == 2 ? millicpus_of(parse_unsigned(words[0]), parse_unsigned(words[1]))
                           : Limit();
}

bool remove_cgroup(const std::string& path) {
  if (rmdir(path.c_str()) == 0 || errno != EBUSY) return true;
  // add_inner() and the command may have made more. Files answer ENOTDIR.
  for (const auto& name : list_folder(path)) remove_cgroup(join_path(path, name));
  return rmdir(path.c_str()) == 0;
}

Strings cgroups_upward(std::string folder, const std::string& mount) {
  Strings folders;
  for (; is_within(folder, mount); folder = std::string(parent_path(folder))) {
    if (folders.emplace_back(folder) == mount) break;
  }
  return folders;
}

OwnCgroups own_cgroups(const std::string& process) {
  OwnCgroups own;
  const std::string membership = read_if_regular(concat("/proc/", process, "/cgroup")).value_or("");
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
        own.emplace(controller, OwnCgroup{rebase_path(path, mount.root, mount.path), mount.path});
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

bool uses_v1(const Strings& controllers, const OwnCgroups& own) {
  return std::ranges::all_of(controllers, [&](const auto& name) { return own.contains(name); });
}

}  // namespace cordon
