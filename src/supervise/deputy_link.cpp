#include "supervise/deputy_link.hpp"

#include <linux/magic.h>
#include <seccomp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/path.hpp"
#include "confine/parent.hpp"
#include "plan/seccomp/compact.hpp"
#include "plan/seccomp/exceptions.hpp"

namespace cordon {
namespace {

// The kernel does not say which processes have restricted themselves with Landlock. So they are
// marked with a limit that has had no effect since Linux 2.4, is inherited, and cannot be raised.
void mark_as_restricted(pid_t thread) {
  const rlimit mark{0, 0};
  check(prlimit(thread, RLIMIT_LOCKS, &mark, nullptr), "mark a process");
}

bool is_marked_as_restricted(pid_t thread) {
  rlimit limit{};
  return prlimit(thread, RLIMIT_LOCKS, nullptr, &limit) < 0 || limit.rlim_max == 0;
}

void copy_from_caller(int process, uint64_t address, void* into, ssize_t size) {
  const Fd memory = open_file("mem", O_RDONLY, 0, process);
  if (pread(memory.get(), into, size, static_cast<off_t>(address)) != size)
    throw SystemError("read the command's memory", EFAULT);
}

// The last value on a line of /proc/PID/status, which for an ID is the one inside.
std::string status_value(int process, std::string_view name) {
  const std::string text = read_all(open_file("status", O_RDONLY, 0, process).get());
  const size_t line = text.find(concat("\n", name, ":"));
  if (line == kNotFound) throw SystemError("find the caller", ESRCH);
  const size_t end = text.find('\n', line + 1);
  const size_t start = text.rfind('\t', end) + 1;
  return text.substr(start, end - start);
}

// The deputy has no /proc/self inside, so the caller's is named by its number.
std::string with_self_as_number(std::string path, int process, int start) {
  struct statfs system {};
  for (const std::string_view self : {"/proc/self", "/proc/thread-self", "self", "thread-self"}) {
    if (!is_within(path, self)) continue;
    const bool is_absolute = self.starts_with('/');
    if (!is_absolute && (fstatfs(start, &system) < 0 || system.f_type != PROC_SUPER_MAGIC)) break;
    const std::string id = status_value(process, self.ends_with("-self") ? "NSpid" : "NStgid");
    return concat(is_absolute ? "/proc/" : "", id, path.substr(self.size()));
  }
  return path;
}

Fd read_file_call(const WatchedCall& call, int process, Errand& errand) {
  const auto& arguments = call.arguments;
  const bool opens = call.number == SYS_openat2, has_path = call.number != SYS_fchmod;
  const bool is_at = opens || call.number == SYS_fchmodat || call.number == kFchmodat2;
  const uint64_t flags = call.number == kFchmodat2 ? arguments[3] : 0;
  if (opens) {
    if (arguments[3] != sizeof errand.how || is_marked_as_restricted(call.thread)) return {};
    copy_from_caller(process, arguments[2], &errand.how, sizeof errand.how);
    if (errand.how.mode != 0) errand.umask = std::stoul(status_value(process, "Umask"), nullptr, 8);
  } else {
    errand.kind = Errand::kChangeMode;
    errand.how = {(flags & AT_SYMLINK_NOFOLLOW) != 0 ? uint64_t{O_NOFOLLOW} : 0,
                  arguments[is_at ? 2 : 1] & 07777};
  }
  const auto given = has_path ? call.path_at(is_at ? 1 : 0) : std::string();
  if (!given || (given->empty() && has_path && !opens && (flags & AT_EMPTY_PATH) == 0)) return {};
  const bool needs_start = !given->starts_with('/') || (errand.how.resolve & RESOLVE_IN_ROOT) != 0;
  const int folder =
      needs_start && (is_at || !has_path) ? static_cast<int>(arguments[0]) : AT_FDCWD;
  const std::string name = folder == AT_FDCWD ? "cwd" : concat("fd/", folder);
  Fd start(openat(process, name.c_str(), O_PATH | O_CLOEXEC));
  const std::string path = with_self_as_number(*given, process, start.get());
  if (path.size() >= errand.path.size()) return {};
  path.copy(errand.path.data(), path.size());
  return start;
}

}  // namespace

DeputyLink::DeputyLink(const Plan& plan, std::span<const sock_filter> filter, CgroupEntry cgroup)
    : plan_(plan),
      filter_(filter),
      wanted_(joined(catch_opaque_calls(filter, SECCOMP_RET_USER_NOTIF),
                     FilterProgram{BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)})),
      cgroup_(std::move(cgroup)) {}

bool DeputyLink::wants(const seccomp_data& call) const {
  return evaluate(wanted_, call).action == SECCOMP_RET_USER_NOTIF;
}

Fd DeputyLink::read_socket_call(const WatchedCall& call, int process, Errand& errand) const {
  const bool is_pair = static_cast<uint32_t>(call.arguments[0]) == kMakeSocketPair;
  errand.kind = is_pair ? Errand::kSocketPair : Errand::kSocket;
  auto& words = errand.socket_arguments;
  copy_from_caller(process, static_cast<uint32_t>(call.arguments[1]), words.data(),
                   is_pair ? 16 : 12);
  const seccomp_data native{is_pair ? SYS_socketpair : SYS_socket,
                            seccomp_arch_native(),
                            0,
                            {words[0], words[1], words[2]}};
  if (evaluate(filter_, native).action != SECCOMP_RET_ALLOW) return {};
  return open_file("mem", O_WRONLY, 0, process);
}

bool DeputyLink::take(const WatchedCall& call) try {
  if (call.number == SYS_landlock_restrict_self) {
    mark_as_restricted(call.thread);
    return false;
  }
  const Fd process = open_file(concat("/proc/", call.thread), O_PATH);
  Errand errand{Errand::kOpen, call.id};
  const Fd given = call.architecture == seccomp_arch_native()
                       ? read_file_call(call, process.get(), errand)
                       : read_socket_call(call, process.get(), errand);
  if (!given || !call.is_waiting()) return false;
  const bool asks_setuid = errand.kind == Errand::kChangeMode && (errand.how.mode & S_ISUID) != 0;
  if (asks_setuid && !plan_.filter.for_installers) return false;
  if (!channel_) start(process.get(), call.listener);
  return send_message(channel_.get(), {reinterpret_cast<const char*>(&errand), sizeof errand},
                      std::array{given.get()});
} catch (const SystemError&) {
  if (call.refusal != 0) return false;
  answer_call(call.listener, call.id, -EPERM);  // it could not be marked
  return true;
}

void DeputyLink::start(int process, int listener) {
  auto [ours, theirs] = make_channel();
  const pid_t child = fork_with(0, cgroup_.folder).pid;
  if (child == 0) become_deputy(plan_, cgroup_, process, listener, theirs.get());
  deputy_ = Process(child);
  theirs.reset();
  if (receive_message(ours.get()).bytes.empty()) throw SystemError("start the deputy", ESRCH);
  // A deputy that waits for a file system must not hold up the supervisor. So the errands of many
  // threads have to fit into the channel, which root may make that large.
  constexpr int kRoom = 16 << 20;
  setsockopt(ours.get(), SOL_SOCKET, SO_SNDBUFFORCE, &kRoom, sizeof kRoom);
  check(fcntl(ours.get(), F_SETFL, O_NONBLOCK), "start the deputy");
  channel_ = std::move(ours);
}

void DeputyLink::stop() {
  deputy_.signal(SIGKILL);
  deputy_.wait_unless_stuck(500);
}

}  // namespace cordon
