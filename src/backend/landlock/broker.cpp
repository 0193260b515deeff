#include "backend/landlock/broker.hpp"

#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/limits.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include <array>
#include <climits>

#include "base/file.hpp"
#include "base/path_set.hpp"
#include "confine/descendants.hpp"
#include "confine/mount_api.hpp"
#include "plan/seccomp/filter_compiler.hpp"

namespace cordon {
namespace {

enum class Change {
  kMode,
  kOwner,
  kUtime,
  kUtimes,
  kUtimens,
  kSetAttribute,
  kDropAttribute,
  kSize
};
// This is how a call names its file. The new values are in the arguments after that.
enum class Naming { kPath, kLink, kDescriptor, kAt };

struct FileCall {
  const char* name;
  Change change;
  Naming naming;
  int flags = -1;  // the argument with AT_ flags
};

constexpr std::array<FileCall, 19> kFileCalls{{
    {"chmod", Change::kMode, Naming::kPath},
    {"fchmod", Change::kMode, Naming::kDescriptor},
    {"fchmodat", Change::kMode, Naming::kAt},
    {"fchmodat2", Change::kMode, Naming::kAt, 3},
    {"chown", Change::kOwner, Naming::kPath},
    {"lchown", Change::kOwner, Naming::kLink},
    {"fchown", Change::kOwner, Naming::kDescriptor},
    {"fchownat", Change::kOwner, Naming::kAt, 4},
    {"utime", Change::kUtime, Naming::kPath},
    {"utimes", Change::kUtimes, Naming::kPath},
    {"futimesat", Change::kUtimes, Naming::kAt},
    {"utimensat", Change::kUtimens, Naming::kAt, 3},
    {"setxattr", Change::kSetAttribute, Naming::kPath},
    {"lsetxattr", Change::kSetAttribute, Naming::kLink},
    {"fsetxattr", Change::kSetAttribute, Naming::kDescriptor},
    {"removexattr", Change::kDropAttribute, Naming::kPath},
    {"lremovexattr", Change::kDropAttribute, Naming::kLink},
    {"fremovexattr", Change::kDropAttribute, Naming::kDescriptor},
    {"truncate", Change::kSize, Naming::kPath},
}};

struct ProcessCall {
  const char* name;
  unsigned target;  // the argument with a process ID, or with a negated group ID
  bool signals;
};

constexpr std::array<ProcessCall, 13> kProcessCalls{{
    {"prlimit64", 0, false},
    {"sched_setaffinity", 0, false},
    {"sched_setattr", 0, false},
    {"sched_setparam", 0, false},
    {"sched_setscheduler", 0, false},
    {"setpriority", 1, false},
    {"ioprio_set", 1, false},
    {"kill", 0, true},
    {"tkill", 0, true},
    {"tgkill", 0, true},
    {"rt_sigqueueinfo", 0, true},
    {"rt_tgsigqueueinfo", 0, true},
    {"fcntl", 2, true},  // F_SETOWN
}};

// Returns null if the table has no such call.
template <const auto& kCalls>
const auto* find_call(int number) {
  static const auto numbers = [] {
    std::array<int, kCalls.size()> found{};
    std::transform(kCalls.begin(), kCalls.end(), found.begin(),
                   [](const auto& call) { return seccomp_syscall_resolve_name(call.name); });
    return found;
  }();
  const auto found = std::find(numbers.begin(), numbers.end(), number);
  return found == numbers.end() ? nullptr : &kCalls[found - numbers.begin()];
}

constexpr uint32_t kRefuse = SCMP_ACT_ERRNO(EPERM);
constexpr uint32_t kDeny = SCMP_ACT_ERRNO(EACCES);

void guard_files(FilterCompiler& filter, const HostRules& rules) {
  for (const FileCall& call : kFileCalls) {
    if (call.change != Change::kSize || !rules.guards_truncation()) {
      filter.add(SCMP_ACT_NOTIFY, call.name);
    }
  }
  // These change a file through a descriptor that is open only for reading.
  constexpr auto kExt4SetVersion = _IOW('f', 4, long);
  for (const uint32_t request :
       {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION, kExt4SetVersion,
        FS_IOC_ENABLE_VERITY, FS_IOC_SET_ENCRYPTION_POLICY}) {
    filter.add(kRefuse, "ioctl", {low_equals(1, request)});
  }
  if (rules.guards_truncation()) return;
  filter.add(SCMP_ACT_ERRNO(ENOSYS), "openat2");
  // Neither of these access modes asks Landlock for the right to write.
  for (const uint64_t mode : {O_RDONLY, O_ACCMODE}) {
    filter.add(kDeny, "open", {{1, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_TRUNC, mode | O_TRUNC}});
    filter.add(kDeny, "openat", {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_TRUNC, mode | O_TRUNC}});
  }
}

void guard_processes(FilterCompiler& filter, const HostRules& rules) {
  constexpr uint64_t kIoPriorityOfProcess = 1;
  for (const auto& [name, target, signals] : kProcessCalls) {
    if (target == 1) {
      // The first argument says whether the second is a process, a group or a user.
      const uint64_t process = std::string_view(name) == "setpriority" ? 0 : kIoPriorityOfProcess;
      filter.add(kRefuse, name, {{0, SCMP_CMP_NE, process}});
      filter.add(SCMP_ACT_NOTIFY, name, {{0, SCMP_CMP_EQ, process}, {target, SCMP_CMP_NE, 0}});
    } else if (!signals) {
      filter.add(SCMP_ACT_NOTIFY, name, {{target, SCMP_CMP_NE, 0}});
    } else if (!rules.guards_signals() && target == 0) {
      filter.add(SCMP_ACT_NOTIFY, name);
    }
  }
  if (rules.guards_signals()) return;
  filter.add(SCMP_ACT_NOTIFY, "fcntl", {low_equals(1, F_SETOWN)});
  // The command could change the target of these after the broker has checked it.
  filter.add(SCMP_ACT_ERRNO(ENOSYS), "pidfd_send_signal");
  filter.add(kRefuse, "fcntl", {low_equals(1, F_SETOWN_EX)});
  for (const uint32_t request : {FIOSETOWN, SIOCSPGRP}) {
    filter.add(kRefuse, "ioctl", {low_equals(1, request)});
  }
}

void guard_sockets(FilterCompiler& filter, const HostRules& rules) {
  if (!rules.network) filter.add(kDeny, "socket", {{0, SCMP_CMP_NE, AF_UNIX}});
  if (rules.guards_unix_sockets()) return;
  filter.add(kDeny, "socket", {{0, SCMP_CMP_EQ, AF_UNIX}});
  // One of a datagram pair can still send to any address. SOCK_RAW makes such a pair too.
  constexpr uint64_t kTypeMask = 0xf;
  for (const uint64_t type : {SOCK_DGRAM, SOCK_RAW}) {
    filter.add(kDeny, "socketpair", {{1, SCMP_CMP_MASKED_EQ, kTypeMask, type}});
  }
}

struct Target {
  Fd file;
  bool is_held;  // the command named it by a descriptor of its own
};

// Handles one system call of the command's. A failure is thrown, and becomes the call's errno.
class Request {
 public:
  explicit Request(const seccomp_notif& call) : call_(call), proc_(concat("/proc/", call.pid)) {}

  void check_target(const ProcessCall& call) const {
    const auto target = static_cast<pid_t>(argument(call.target));
    const std::string_view name = call.name;
    const bool only_asks = (name == "prlimit64" && argument(2) == 0) ||
                           (name == "kill" && target == -1 && argument(1) == 0);
    const pid_t group =
        target == 0 ? getpgid(static_cast<pid_t>(call_.pid)) : -std::max(target, -INT_MAX);
    if (only_asks || (target > 0 ? is_descendant(target) : is_group_of_descendants(group))) return;
    // The host's other processes seem not to exist, as they would in a PID namespace.
    throw SystemError("reach a process", ESRCH);
  }

  Target find_file(const FileCall& call) const {
    const bool has_folder = call.naming == Naming::kAt || call.naming == Naming::kDescriptor;
    const int folder = has_folder ? static_cast<int>(argument(0)) : AT_FDCWD;
    if (call.naming == Naming::kDescriptor) return {open_descriptor(folder), true};
    const uint64_t address = argument(has_folder ? 1 : 0);
    if (address == 0 && folder != AT_FDCWD) return {open_descriptor(folder), true};

    const auto open_start = [&] {
      return folder == AT_FDCWD ? open_file(proc_ + "/cwd", O_PATH) : open_descriptor(folder);
    };
    const uint64_t flags = call.flags < 0 ? 0 : argument(call.flags);
    const std::string path = as_subreaper_sees(text_at(address));
    if (path.empty() && (flags & AT_EMPTY_PATH) != 0) return {open_start(), true};
    const bool follows = call.naming != Naming::kLink && (flags & AT_SYMLINK_NOFOLLOW) == 0;
    const Fd start = path.starts_with('/') ? Fd() : open_start();
    return {open_file(path, O_PATH | (follows ? 0 : O_NOFOLLOW), 0, start.get()),
            parent_path(path) == proc_ + "/fd"};
  }

  bool sets_setgid(const FileCall& call) const {
    return call.change == Change::kMode &&
           (argument(call.naming == Naming::kAt ? 2 : 1) & S_ISGID) != 0;
  }

  long change(const FileCall& call, const char* path) const {
    const unsigned first = call.naming == Naming::kAt ? 2 : 1;
    const uint64_t value = argument(first);
    switch (call.change) {
      case Change::kMode:
        return chmod(path, value);
      case Change::kOwner:
        return chown(path, value, argument(first + 1));
      case Change::kUtime:
        return utime(path, copy_of<utimbuf, 1>(value).get());
      case Change::kUtimes:
        return utimes(path, copy_of<timeval, 2>(value).get());
      case Change::kUtimens:
        return utimensat(AT_FDCWD, path, copy_of<timespec, 2>(value).get(), 0);
      case Change::kSetAttribute: {
        if (argument(3) > XATTR_SIZE_MAX) throw SystemError("set an attribute", E2BIG);
        std::string content(argument(3), '\0');
        copy(argument(2), content.data(), content.size(), content.size());
        return setxattr(path, text_at(value).c_str(), content.data(), content.size(),
                        static_cast<int>(argument(4)));
      }
      case Change::kDropAttribute:
        return removexattr(path, text_at(value).c_str());
      case Change::kSize:
        return truncate(path, static_cast<off_t>(value));
    }
    return 0;
  }

 private:
  uint64_t argument(unsigned index) const { return call_.data.args[index]; }

  Fd open_descriptor(int number) const {
    Fd file(open(concat(proc_, "/fd/", number).c_str(), O_PATH | O_CLOEXEC));
    if (!file) throw SystemError("find a descriptor", errno == ENOENT ? EBADF : errno);
    return file;
  }

  // These paths depend on the process that opens them, so they are rewritten to the caller's.
  std::string as_subreaper_sees(std::string path) const {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kOwnNames{
        {{"/dev/fd", "/fd"},
         {"/dev/stdin", "/fd/0"},
         {"/dev/stdout", "/fd/1"},
         {"/dev/stderr", "/fd/2"},
         {"/proc/self", ""},
         {"/proc/thread-self", ""}}};
    for (const auto& [name, place] : kOwnNames) {
      if (is_within(path, name)) return rebase_path(path, name, concat(proc_, place));
    }
    return path;
  }

  void copy(uint64_t address, void* into, size_t most, size_t least) const {
    const Fd memory = open_file(proc_ + "/mem", O_RDONLY);
    if (pread(memory.get(), into, most, static_cast<off_t>(address)) <
        static_cast<ssize_t>(least)) {
      throw SystemError("read the command's memory", EFAULT);
    }
  }

  std::string text_at(uint64_t address) const {
    std::array<char, PATH_MAX + 1> text{};
    copy(address, text.data(), PATH_MAX, 1);
    return text.data();
  }

  // Returns null for a null address.
  template <typename Item, size_t kCount>
  std::unique_ptr<Item[]> copy_of(uint64_t address) const {
    if (address == 0) return nullptr;
    auto items = std::make_unique<Item[]>(kCount);
    copy(address, items.get(), kCount * sizeof(Item), kCount * sizeof(Item));
    return items;
  }

  const seccomp_notif& call_;
  const std::string proc_;
};

// Returns 0 if the mount is unknown.
uint64_t mount_of(int folder, const char* path) {
  struct statx status {};
  statx(folder, path, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_MNT_ID, &status);
  return status.stx_mnt_id;
}

}  // namespace

FilterProgram compile_host_filter(const HostRules& rules) {
  FilterCompiler filter(SCMP_ACT_ALLOW, false);
  for (const auto& call : rules.refused_calls) filter.add(kRefuse, call);
  guard_files(filter, rules);
  guard_processes(filter, rules);
  guard_sockets(filter, rules);
  return filter.program();
}

Broker::Broker(const HostRules& rules, Fd listener)
    : listener_(std::move(listener)), refuses_setgid_files_(rules.refuses_setgid_files) {
  for (const auto& [right, path] : rules.paths) {
    if (right != Right::kWrite) continue;
    writable_.insert(path);
    own_mounts_.insert(mount_of(AT_FDCWD, path.c_str()));
  }
  own_mounts_.erase(0);
}

// /proc/PID/root leads the subreaper to other mount namespaces, where a path means another file.
bool Broker::is_on_own_mount(int file) {
  const uint64_t mount = mount_of(file, "");
  if (own_mounts_.contains(mount)) return true;
  const std::string table = "\n" + read_all(open_file("/proc/self/mountinfo", O_RDONLY).get());
  if (table.find(concat("\n", mount, " ")) == std::string::npos) return false;
  own_mounts_.insert(mount);
  return true;
}

bool Broker::may_change(int file, bool is_held) {
  const auto name = read_link(descriptor_path(file));
  if (!name) throw SystemError("find a file's place", ENAMETOOLONG);
  const std::string& real = *name;
  if (is_within_any(real, writable_)) return is_on_own_mount(file);
  // A pipe, a memory file or a deleted file has no path on the host, so it may be changed. It has
  // to be the command's own, since /proc also leads to those of other processes.
  return is_held && (!real.starts_with('/') || status_of(file).st_nlink == 0);
}

void Broker::answer() {
  seccomp_notif call{};
  if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) return;  // it was interrupted
  seccomp_notif_resp reply{.id = call.id};
  try {
    const Request request(call);
    if (const FileCall* file_call = find_call<kFileCalls>(call.data.nr)) {
      const Target target = request.find_file(*file_call);
      if (!may_change(target.file.get(), target.is_held))
        throw SystemError("change a file", EACCES);
      if (refuses_setgid_files_ && request.sets_setgid(*file_call) &&
          !S_ISDIR(status_of(target.file.get()).st_mode)) {
        throw SystemError("change a file", EPERM);
      }
      // The caller may have ended, and another process may have its ID now.
      check(ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id), "find the caller");
      check(request.change(*file_call, descriptor_path(target.file.get()).c_str()),
            "change a file");
    } else {
      request.check_target(*find_call<kProcessCalls>(call.data.nr));
      reply.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;  // safe: the target is in a register
    }
  } catch (const SystemError& error) {
    reply.error = -error.code();
  }
  ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

}  // namespace cordon
