#include "confine/deputy.hpp"

#include <linux/nsfs.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "confine/command.hpp"
#include "confine/identity.hpp"

namespace cordon {
namespace {

Fd open_as(int folder, const char* path, open_how how) {
  return Fd(syscall(SYS_openat2, folder, path, &how, sizeof how));
}

// To open anything else has effects that depend on who opens it, or may wait for ever.
bool is_plain(const struct stat& status) {
  constexpr unsigned kMemoryDevices = 1;  // such as /dev/null
  return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
         (S_ISCHR(status.st_mode) && major(status.st_rdev) == kMemoryDevices);
}

void enter_sandbox(const Plan& plan, int process) {
  const bool is_root = plan.root != RootMethod::kNotRoot;
  Strings kinds{"ns/ipc", "ns/uts", "ns/cgroup"};
  if (plan.own_network) kinds.emplace_back("ns/net");
  std::vector<Fd> namespaces;
  for (const auto& kind : kinds) namespaces.push_back(open_file(kind, O_RDONLY, 0, process));
  // The caller may be in a user namespace beneath the sandbox's, for `exec --user`.
  namespaces.emplace(namespaces.begin(),
                     check(ioctl(namespaces[0].get(), NS_GET_USERNS), "find the user namespace"));
  const Fd root = open_file("root", O_PATH, 0, process);
  if (is_root) leave_groups(plan.outside);
  for (const Fd& one : namespaces) check(setns(one.get(), 0), "join the command's namespaces");
  check(fchdir(root.get()), "enter the sandbox");
  check(chroot("."), "enter the sandbox");
  if (is_root) become(plan.inside);
  drop_capabilities();
  check(prctl(PR_SET_DUMPABLE, 0), "protect the deputy");
  check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the deputy to the supervisor");
}

// A failure is thrown, and becomes the call's errno.
class Deputy {
 public:
  Deputy(int listener, int own_descriptors, bool for_installers)
      : listener_(listener), own_(own_descriptors), for_installers_(for_installers) {}

  int carry_out(const Errand& errand, int given) const {
    const auto [family, type, protocol, address] = errand.socket_arguments;
    const bool closes = (type & SOCK_CLOEXEC) != 0;
    switch (errand.kind) {
      case Errand::kOpen:
        umask(errand.umask);
        return hand_over(errand, open_plain(given, errand.path.data(), errand.how),
                         (errand.how.flags & O_CLOEXEC) != 0);
      case Errand::kChangeMode:
        return change_mode(given, errand.path.data(), errand.how);
      case Errand::kSocket:
        return hand_over(errand, Fd(check(syscall(SYS_socket, family, type, protocol), "socket")),
                         closes);
      case Errand::kSocketPair:
        break;
    }
    std::array<int, 2> pair{};
    check(syscall(SYS_socketpair, family, type, protocol, pair.data()), "make sockets");
    const Fd first(pair[0]), second(pair[1]);
    pair = {hand_over(errand, first, closes), hand_over(errand, second, closes)};
    if (pwrite(given, pair.data(), sizeof pair, address) < 0) throw SystemError("answer", EFAULT);
    return 0;
  }

 private:
  int hand_over(const Errand& errand, const Fd& file, bool closes_on_exec) const {
    seccomp_notif_addfd added{.id = errand.id,
                              .srcfd = static_cast<uint32_t>(file.get()),
                              .newfd_flags = closes_on_exec ? uint32_t{O_CLOEXEC} : 0};
    return check(ioctl(listener_, SECCOMP_IOCTL_NOTIF_ADDFD, &added), "hand over a descriptor");
  }

  // What it cannot do fails with ENOSYS, so that the caller falls back on openat.
  Fd open_plain(int folder, const char* path, open_how how) const {
    // The kernel checks the flags before it looks at the path.
    if (!open_as(-1, "", how) && errno == EINVAL) throw_errno("open");
    if ((how.mode & (S_ISUID | S_ISGID)) != 0) throw SystemError("open", EPERM);
    const bool creates = (how.flags & O_CREAT) != 0;
    if (creates || (how.flags & O_TMPFILE) == O_TMPFILE) {
      Fd made = open_as(folder, path, {how.flags | (creates ? O_EXCL : 0), how.mode, how.resolve});
      if (made) return made;
      if (errno != EEXIST || (how.flags & O_EXCL) != 0) throw_errno("create");
    }
    const uint64_t finding = O_PATH | (how.flags & (O_NOFOLLOW | O_DIRECTORY));
    const Fd found = open_as(folder, path, {finding, 0, how.resolve});
    if (!found) throw SystemError("open", creates && errno == ENOENT ? ENOSYS : errno);
    const struct stat status = status_of(found.get());
    // The kernel hands over no O_PATH descriptor, so one for reading takes its place.
    const bool only_names = (how.flags & O_PATH) != 0;
    if (S_ISLNK(status.st_mode) && !only_names) throw SystemError("open", ELOOP);
    if (!is_plain(status)) throw SystemError("open", ENOSYS);
    Fd file = open_as(own_, concat(found.get()).c_str(), {how.flags & ~(O_PATH | O_NOFOLLOW)});
    if (!file) throw SystemError("open", only_names ? ENOSYS : errno);
    return file;
  }

  int change_mode(int given, const char* path, open_how how) const {
    const Fd found = *path ? open_file(path, O_PATH | static_cast<int>(how.flags), 0, given) : Fd();
    const int file = found ? found.get() : given;
    const mode_t mode =
        how.mode & ~(S_ISDIR(status_of(file).st_mode) ? S_ISUID : S_ISUID | S_ISGID);
    if (mode != how.mode && !for_installers_) throw SystemError("change a mode", EPERM);
    return check(fchmodat(own_, concat(file).c_str(), mode, 0), "change a mode");
  }

  const int listener_;
  const int own_;  // the host's /proc/self/fd
  const bool for_installers_;
};

}  // namespace

void answer_call(int listener, uint64_t id, int result, uint32_t flags) {
  seccomp_notif_resp answer{id, std::max(result, 0), std::min(result, 0), flags};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) < 0 && errno != ENOENT) {
    throw_errno("answer a system call");
  }
}

void become_deputy(const Plan& plan, const CgroupEntry& cgroup, int process, int listener,
                   int channel) try {
  join_cgroup(cgroup);
  check(setsid(), "leave the caller's session");
  close_all_but({process, listener, channel});
  const Fd own_descriptors = open_file("/proc/self/fd", O_PATH);
  enter_sandbox(plan, process);
  const Deputy deputy(listener, own_descriptors.get(), plan.filter.for_installers);
  if (!send_message(channel, "ready")) _exit(1);
  for (Errand errand{};;) {
    const auto [bytes, given] = receive_message(channel, sizeof errand);
    if (bytes.size() != sizeof errand) _exit(0);
    std::memcpy(&errand, bytes.data(), sizeof errand);
    try {
      answer_call(listener, errand.id, deputy.carry_out(errand, given.at(0).get()));
    } catch (const SystemError& error) {
      answer_call(listener, errand.id, -error.code());
    }
  }
} catch (const std::exception&) {
  _exit(1);
}

}  // namespace cordon
