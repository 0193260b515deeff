#include "base/error.hpp"
#include "base/file.hpp"
#include "supervise/guard/guard_tree.hpp"

namespace cordon {
namespace {

class Search {
 public:
  Search(Mounter& mounter, const std::set<std::string>& targets)
      : mounter_(mounter), targets_(targets), proc_(mounter.find("/proc").place) {}

  std::set<std::string> run() && {
    // Where the processes cannot be seen, any of them may hold anything.
    if (!proc_ || !path_exists("1", proc_.get())) return targets_;
    for (const auto& process : list_folder(".", proc_.get())) {
      if (parse_unsigned(process).value_or(1) == 1) continue;
      try {
        look_at_process(process);
      } catch (const SystemError& error) {
        if (error.code() != ESRCH && error.code() != ENOENT) throw;
      }
    }
    return std::move(reached_);
  }

 private:
  const std::string* target_above(std::string_view path) const {
    for (; path.size() > 1 && path.starts_with('/'); path = parent_path(path)) {
      if (const auto found = targets_.find(std::string(path)); found != targets_.end())
        return &*found;
    }
    return nullptr;
  }

  void look_at_process(const std::string& process) {
    struct stat ours = status_of(mounter_.mount_namespace());
    // A thread can have its own descriptors, folder and mounts.
    for (const auto& thread : list_folder(process + "/task", proc_.get())) {
      const std::string folder = concat(process, "/task/", thread);
      struct stat theirs {};
      if (fstatat(proc_.get(), (folder + "/ns/mnt").c_str(), &theirs, 0) < 0) continue;
      if (theirs.st_ino != ours.st_ino) {
        look_at_own_mounts(folder);
        continue;
      }
      look_at_link(folder + "/cwd");
      for (const auto& number : list_folder(folder + "/fd", proc_.get()))
        look_at_link(concat(folder, "/fd/", number));
    }
    look_at_mappings(process);
  }

  void look_at_link(const std::string& link) {
    const std::string path = read_link(link, proc_.get()).value_or("");
    const std::string* target = target_above(path);
    struct statx status {};
    if (!target || statx(proc_.get(), link.c_str(), 0, STATX_MNT_ID | STATX_NLINK, &status) < 0)
      return;
    const bool is_beneath =
        status.stx_mnt_id == mounter_.find(std::string(parent_path(*target))).mount;
    if (is_beneath && status.stx_nlink > 0) reached_.insert(*target);
  }

  void look_at_own_mounts(const std::string& thread) {
    for (const auto& target : targets_) {
      struct statx status {};
      const std::string path = concat(thread, "/root", target);
      if (statx(proc_.get(), path.c_str(), AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
          (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) {
        reached_.insert(target);
      }
    }
  }

  // A mapping outlasts its descriptor. No read-only mount gives one that is shared and writable.
  void look_at_mappings(const std::string& process) {
    const std::string mappings = read_if_regular(process + "/maps", proc_.get()).value_or("");
    for (const auto line : split(mappings, '\n')) {
      const size_t rights = line.find(' ') + 1, path = line.find('/');
      if (path == kNotFound || line[rights + 1] != 'w' || line[rights + 3] != 's') continue;
      if (!target_above(line.substr(path))) continue;
      const SandboxEntry file = mounter_.find(std::string(line.substr(path)));
      if (file.place && file.is_read_only()) reached_.insert(*target_above(line.substr(path)));
    }
  }

  Mounter& mounter_;
  const std::set<std::string>& targets_;
  const Fd proc_;
  std::set<std::string> reached_;
};

}  // namespace

std::set<std::string> reached_past_guards(Mounter& mounter, const std::set<std::string>& targets) {
  return Search(mounter, targets).run();
}

}  // namespace cordon
