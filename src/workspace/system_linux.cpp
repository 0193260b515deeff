#include <linux/fs.h>
#include <sys/ioctl.h>

#include <set>

#include "base/file.hpp"
#include "confine/mount_api.hpp"
#include "workspace/system.hpp"

namespace cordon {
namespace {

struct OpenFiles {
  Strings read, written;  // as /proc names them; none that is open both ways
};

OpenFiles open_files_of(const std::string& process) {
  OpenFiles files;
  const std::string folder = concat("/proc/", process, "/fd/");
  for (const auto& number : list_folder(folder)) {
    struct stat status {};
    auto target = read_link(folder + number);
    if (!target || lstat((folder + number).c_str(), &status) < 0) continue;
    const mode_t access = status.st_mode & (S_IRUSR | S_IWUSR);
    if (access == S_IRUSR) files.read.push_back(std::move(*target));
    if (access == S_IWUSR) files.written.push_back(std::move(*target));
  }
  return files;
}

}  // namespace

Fd find_folder(int top, const std::string& path) { return find_exact(top, path); }

std::string path_of(int fd) { return read_link(descriptor_path(fd)).value_or(""); }

Strings files_fed_by_output(bool in_any_group) {
  std::set<std::string> fed{path_of(STDOUT_FILENO), path_of(STDERR_FILENO)};
  const auto is_pipe = [](const std::string& name) { return name.starts_with("pipe:"); };
  std::vector<OpenFiles> processes;
  for (const auto& name : std::ranges::any_of(fed, is_pipe) ? list_folder("/proc") : Strings()) {
    const auto id = parse_unsigned(name);
    if (id && (in_any_group || getpgid(static_cast<pid_t>(*id)) == getpgrp()))
      processes.push_back(open_files_of(name));
  }
  const auto is_fed = [&](const std::string& name) { return is_pipe(name) && fed.contains(name); };
  for (size_t known = 0; std::exchange(known, fed.size()) != fed.size();) {
    for (const auto& [read, written] : processes) {
      if (std::ranges::any_of(read, is_fed)) fed.insert(written.begin(), written.end());
    }
  }
  return {fed.begin(), fed.end()};
}

timespec changed_time(const struct stat& status) { return status.st_ctim; }
timespec modified_time(const struct stat& status) { return status.st_mtim; }

bool share_blocks(int from, int to) { return ioctl(to, FICLONE, from) == 0; }

}  // namespace cordon
