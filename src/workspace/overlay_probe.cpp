#include "workspace/overlay_probe.hpp"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "confine/identity.hpp"
#include "confine/lockdown.hpp"
#include "confine/mount_api.hpp"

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

}  // namespace

std::string overlay_attribute(const char* mark, bool for_root) {
  return concat(for_root ? "trusted" : "user", ".overlay.", mark);
}

bool overlay_works(const std::string& source, const std::string& scratch, const Caller& caller) {
  const std::string folder = scratch + "/probe";
  for (const char* name : {"", "/upper", "/work"}) make_folders(folder + name);
  // Without its marks an overlay still mounts, and then fails at some operations.
  const std::string mark = overlay_attribute("opaque", caller.is_root);
  bool works = setxattr(folder.c_str(), mark.c_str(), "y", 1, 0) == 0;
  if (works) {
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t child = check(fork(), "start a process");
    if (child == 0) {
      try {
        try_overlay(source, folder, caller);
      } catch (const std::exception&) {
        _exit(1);
      }
      _exit(0);
    }
    works = wait_for(child) == 0;
  }
  remove_tree(folder);
  return works;
}

}  // namespace cordon
