#include <linux/seccomp.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <climits>
#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "confine/identity.hpp"
#include "confine/lockdown.hpp"
#include "confine/mount_api.hpp"
#include "host/mounts.hpp"
#include "workspace/copy/overlay.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

void try_overlay(const std::string& source, const std::string& folder, const Caller& caller) {
  if (!caller.is_root) {
    check(unshare(CLONE_NEWUSER | CLONE_NEWNS), "make namespaces");
    write_id_maps(open_file("/proc/self", O_PATH).get(), caller.id, caller.id);
    // Renames need the seccomp listener, which a sandbox around this one may have taken.
    const std::array<sock_filter, 1> allow{{BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    load_listening_filter(allow);
  }
  const Fd lower = open_file(source, O_PATH);
  const Fd upper = open_file(folder + "/upper", O_PATH);
  const Fd work = open_file(folder + "/work", O_PATH);
  new_mount("overlay",
            {{"lowerdir", descriptor_path(lower.get())},
             {"upperdir", descriptor_path(upper.get())},
             {"workdir", descriptor_path(work.get())},
             {caller.is_root ? "rw" : "userxattr", ""},
             {"volatile", ""}},
            0);
}

std::string attribute_for(const char* mark, bool for_root) {
  return concat(for_root ? "trusted" : "user", ".overlay.", mark);
}

}  // namespace

std::optional<std::string> overlay_mark(const std::string& folder, const char* mark,
                                        bool for_root) {
  std::array<char, PATH_MAX> value;
  const ssize_t size =
      lgetxattr(folder.c_str(), attribute_for(mark, for_root).c_str(), value.data(), value.size());
  return size < 0 ? std::nullopt : std::optional(std::string(value.data(), size));
}

void set_overlay_mark(const std::string& folder, const char* mark, std::string_view value,
                      bool for_root) {
  const std::string name = attribute_for(mark, for_root);
  check(lsetxattr(folder.c_str(), name.c_str(), value.data(), value.size(), 0), "mark", folder);
}

bool suits_overlay(const HostPath& source, const Caller& caller) {
  for (const HostMount& mount : host_mounts()) {
    if (mount.path != source.real && is_within(mount.path, source.real)) return false;
  }
  if (caller.is_root) return true;
  // In a user namespace the kernel cannot copy up a file of another user or group.
  const auto is_own = [&](const std::string& name) {
    const auto status = try_status(join_path(source.real, name));
    return !status || Identity{status->st_uid, status->st_gid} == caller.id;
  };
  return is_own("") && std::ranges::all_of(list_folder(source.real), is_own);
}

std::map<std::string, std::string> bind_mounts_of(const std::string& folder, const Strings& near) {
  const std::vector<HostMount> mounts = host_mounts();
  const HostMount* own = nullptr;
  for (const HostMount& mount : mounts) {
    if (is_within(folder, mount.path) && (!own || is_within(mount.path, own->path))) own = &mount;
  }
  std::map<std::string, std::string> names;
  if (!own) return names;
  const std::string on_disk = rebase_path(folder, own->path, own->root);
  for (const HostMount& mount : mounts) {
    const bool shows_all = is_within(on_disk, mount.root);
    if (mount.type != own->type || !(shows_all || is_within(mount.root, on_disk))) continue;
    const std::string name = shows_all ? rebase_path(on_disk, mount.root, mount.path) : mount.path;
    const std::string real = shows_all ? folder : rebase_path(mount.root, on_disk, folder);
    const auto meets = [&](const std::string& path) {
      return is_within(path, name) || is_within(name, path);
    };
    if (is_within(name, folder) || std::ranges::none_of(near, meets)) continue;
    const Fd first = find_exact(AT_FDCWD, name), second = find_exact(AT_FDCWD, real);
    if (!first || !second) continue;
    const struct stat one = status_of(first.get()), other = status_of(second.get());
    if (one.st_dev == other.st_dev && one.st_ino == other.st_ino) names.emplace(name, real);
  }
  return names;
}

bool overlay_works(const std::string& source, const std::string& scratch, const Caller& caller) {
  const std::string folder = scratch + "/probe";
  for (const char* name : {"", "/upper", "/work"}) make_folders(folder + name);
  // Without its marks an overlay still mounts, and then fails at some operations.
  const std::string mark = attribute_for(kOpaque, caller.is_root);
  const bool has_marks = setxattr(folder.c_str(), mark.c_str(), "y", 1, 0) == 0;
  if (has_marks) std::signal(SIGCHLD, SIG_DFL);
  const auto attempt = [&] { try_overlay(source, folder, caller); };
  const bool works = has_marks && Process::fork("start a process", attempt).wait() == 0;
  remove_tree(folder);
  return works;
}

}  // namespace cordon
