#include "confine/mount_api.hpp"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {
namespace {

// The sandbox of a root caller may have no openat2, and Cordon must nest in it.
Fd walk_exact(int folder, const std::string& path) {
  Fd current(openat(folder, path.starts_with('/') ? "/" : ".", O_PATH | O_CLOEXEC));
  for (const auto name : split(path, '/')) {
    if (!current) break;
    const int next =
        openat(current.get(), std::string(name).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status {};
    const int error = next < 0 || fstat(next, &status) < 0 ? errno
                      : S_ISLNK(status.st_mode)            ? ELOOP
                                                           : 0;
    current.reset(next);
    if (error != 0) current.reset();
    errno = error;
  }
  return current;
}

}  // namespace

Fd find_exact(int folder, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  Fd found(syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how));
  return !found && errno == ENOSYS ? walk_exact(folder, path) : std::move(found);
}

Fd open_exact(int folder, const std::string& path) {
  Fd found = find_exact(folder, path);
  if (!found) throw_errno("open", path);
  return found;
}

Fd clone_tree(int folder, const char* path) {
  constexpr unsigned kFlags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH;
  return Fd(check(open_tree(folder, path, kFlags), "copy a mount"));
}

void set_attributes(int tree, mount_attr attributes, bool recursive) {
  check(mount_setattr(tree, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0), &attributes,
                      sizeof attributes),
        "set a mount's flags");
}

void attach(int tree, int folder, const char* path) {
  check(move_mount(tree, "", folder, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
        "attach a mount");
}

Fd new_mount(const char* type, MountOptions options, unsigned attributes) {
  const Fd context(check(fsopen(type, FSOPEN_CLOEXEC), "mount", type));
  for (const auto& [key, value] : options) {
    check(value.empty() ? fsconfig(context.get(), FSCONFIG_SET_FLAG, key, nullptr, 0)
                        : fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0),
          "set the mount option", key);
  }
  check(fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "mount", type);
  return Fd(check(fsmount(context.get(), FSMOUNT_CLOEXEC, attributes), "mount", type));
}

std::string descriptor_path(int fd) { return concat("/proc/self/fd/", fd); }

}  // namespace cordon
