#include "supervise/guard/mounter.hpp"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "confine/identity.hpp"
#include "confine/mount_api.hpp"

namespace cordon {
namespace {

constexpr uint64_t kPlain = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
constexpr uint64_t kReadOnly = kPlain | MOUNT_ATTR_RDONLY;
// This folder exists on every kernel, and holds nothing that a program needs.
constexpr const char* kUnusedFolder = "/proc/driver";

}  // namespace

bool SandboxEntry::is_read_only() const {
  struct statvfs system {};
  check(fstatvfs(place.get(), &system), "inspect a mount");
  return (system.f_flag & ST_RDONLY) != 0;
}

Mounter::Mounter(Fd root, Fd mount_namespace, const Plan& plan)
    : root_(std::move(root)), sandbox_(std::move(mount_namespace)), plan_(plan) {}

void Mounter::make_staging() {
  if (staging_) return;
  if (plan_.root == RootMethod::kNotRoot) {
    const Fd users(
        check(ioctl(sandbox_.get(), NS_GET_USERNS), "find the sandbox's user namespace"));
    check(setns(users.get(), CLONE_NEWUSER), "join the sandbox's user namespace");
  }
  check(unshare(CLONE_NEWNS), "make a mount namespace");
  check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "keep the mounts apart");
  own_ = open_file("/proc/self/ns/mnt", O_RDONLY);
  own_root_ = open_file("/", O_PATH);
  staging_ = new_mount("tmpfs", {{"source", "tmpfs"}, {"mode", "755"}}, kPlain);
  attach(staging_.get(), AT_FDCWD, kUnusedFolder);
}

SandboxEntry Mounter::find(const std::string& target) {
  SandboxEntry found{find_exact(root_.get(), target == "/" ? "." : target.substr(1))};
  // The command may have closed a folder on the way, which it could open again.
  if (!found.place && errno == EACCES && !staging_) {
    make_staging();
    return find(target);
  }
  if (!found.place) {
    expect_absent(target);
    return found;
  }
  struct statx status {};
  constexpr unsigned kWanted = STATX_TYPE | STATX_INO | STATX_NLINK | STATX_MNT_ID;
  check(statx(found.place.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, kWanted, &status),
        "inspect", target);
  return {std::move(found.place),
          S_ISDIR(status.stx_mode),
          (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0,
          status.stx_mnt_id,
          makedev(status.stx_dev_major, status.stx_dev_minor),
          status.stx_ino,
          status.stx_nlink};
}

void Mounter::in_sandbox(const std::function<void()>& work) {
  make_staging();
  check(setns(sandbox_.get(), CLONE_NEWNS), "enter the sandbox's mounts");
  std::exception_ptr failure;
  try {
    work();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  // To go on inside the sandbox is unsafe: a host path would lead wherever the command chose.
  if (setns(own_.get(), CLONE_NEWNS) < 0 || fchdir(own_root_.get()) < 0 || chroot(".") < 0)
    _exit(1);
  if (failure) std::rethrow_exception(failure);
}

void Mounter::hand_over(int folder, const std::string& name) const {
  if (plan_.root == RootMethod::kNotRoot) return;
  check(fchownat(folder, name.c_str(), plan_.outside.uid, plan_.outside.gid, AT_SYMLINK_NOFOLLOW),
        "set the owner of", name);
}

Fd Mounter::staged(const std::string& name) {
  Fd tree = clone_tree(staging_.get(), name.c_str());
  set_attributes(tree.get(), {.attr_set = kReadOnly});
  return tree;
}

Fd Mounter::empty_folder() {
  make_staging();
  const std::string name = concat(++staged_);
  check(mkdirat(staging_.get(), name.c_str(), 0755), "make a folder");
  hand_over(staging_.get(), name);
  return staged(name);
}

Fd Mounter::file(std::string_view content) {
  make_staging();
  auto found = files_.find(content);
  if (found == files_.end()) {
    const std::string name = concat(++staged_);
    write_all(open_file(name, O_WRONLY | O_CREAT | O_EXCL, 0444, staging_.get()).get(), content);
    found = files_.emplace(content, name).first;
  }
  return staged(found->second);
}

Fd Mounter::from_host(const std::string& source, bool is_writable,
                      const std::optional<Identity>& acts_as) {
  make_staging();
  Fd tree = clone_tree(open_exact(AT_FDCWD, source).get());
  mount_attr attributes{.attr_set = is_writable ? kPlain : kReadOnly, .propagation = MS_PRIVATE};
  if (acts_as) {
    Fd& mapping = id_mappings_[{acts_as->uid, acts_as->gid}];
    if (!mapping) mapping = make_id_mapping(*acts_as, plan_.outside);
    attributes.attr_set |= MOUNT_ATTR_IDMAP;
    attributes.userns_fd = mapping.get();
  }
  set_attributes(tree.get(), attributes);
  return tree;
}

Fd Mounter::copy_of(const Fd& place, bool with_mounts_beneath) {
  const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH |
                         (with_mounts_beneath ? AT_RECURSIVE : 0);
  Fd tree;
  in_sandbox([&] { tree = Fd(check(open_tree(place.get(), "", flags), "copy a mount")); });
  return tree;
}

void Mounter::put(const Fd& tree, const Fd& place) {
  in_sandbox([&] { attach(tree.get(), place.get()); });
}

void Mounter::put_copy(const Fd& place, bool read_only) {
  in_sandbox([&] {
    const Fd tree = clone_tree(place.get());
    if (read_only) set_attributes(tree.get(), {.attr_set = kReadOnly});
    attach(tree.get(), place.get());
  });
}

void Mounter::make_writable(const Fd& place) {
  in_sandbox(
      [&] { set_attributes(place.get(), {.attr_clr = MOUNT_ATTR_RDONLY}, /*recursive=*/false); });
}

// The kernel will not rename a folder that is a mount point anywhere in the namespace. A mount at
// the folder's own path would also stop files from being moved in and out, so the folder is mounted
// out of the way, and covered there.
void Mounter::pin(const std::string& host_folder) {
  // A mount in /proc would keep a nested sandbox from starting, and that could undo a pin anyway.
  if (plan_.filter.nested) return;
  const Fd folder = from_host(host_folder, false, std::nullopt);
  const std::string holder = concat(++staged_), name = holder + "/pin";
  check(mkdirat(staging_.get(), holder.c_str(), 0), "make a folder");
  check(mkdirat(staging_.get(), name.c_str(), 0), "make a folder");
  attach(folder.get(), staging_.get(), name.c_str());
  attach(empty_folder().get(), folder.get());
  const Fd tree = staged(holder);
  check(umount2(concat(kUnusedFolder, "/", name).c_str(), MNT_DETACH), "remove a mount");
  check(umount2(concat(kUnusedFolder, "/", name).c_str(), MNT_DETACH), "remove a mount");
  const SandboxEntry place = find(kUnusedFolder);
  if (!place.place) throw SystemError("find /proc in the sandbox", EACCES);
  put(tree, place.place);
}

}  // namespace cordon
