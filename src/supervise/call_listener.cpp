#include "supervise/call_listener.hpp"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <climits>
#include <cstddef>

#include "base/error.hpp"
#include "plan/seccomp/compact.hpp"
#include "plan/seccomp/exceptions.hpp"

namespace cordon {
namespace {

int refusal_in(uint32_t action) {
  const bool refuses = (action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;
  return refuses ? static_cast<int>(action & SECCOMP_RET_DATA) : 0;
}

FilterProgram with_refusals_as(std::span<const sock_filter> filter, uint32_t action) {
  FilterProgram program(filter.begin(), filter.end());
  for (sock_filter& step : program) {
    if (step.code == (BPF_RET | BPF_K) && refusal_in(step.k) != 0) step.k = action;
  }
  return program;
}

// The C library's fstat is one of two calls with AT_EMPTY_PATH. It names no path, and is frequent.
// The call's number is loaded again for the tests that follow.
FilterProgram notify_unless_fstat(std::string_view name) {
  constexpr sock_filter kNotify = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
  if (name != "newfstatat" && name != "statx") return {kNotify};
  const uint32_t flags =
      offsetof(seccomp_data, args) + (name == "statx" ? 2 : 3) * sizeof(uint64_t);
  return {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, flags),
          BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, AT_EMPTY_PATH, 1, 0), kNotify,
          BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
}

// Notifies of these calls in the native ABI, and falls off its end for any other.
FilterProgram notify_of(const Strings& names) {
  FilterProgram tests{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const auto& name : names) {
    const int number = seccomp_syscall_resolve_name(name.c_str());
    if (number < 0) continue;  // this architecture has no such call
    const FilterProgram rest = notify_unless_fstat(name);
    tests.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(number), 0,
                             static_cast<uint8_t>(rest.size())));
    tests.insert(tests.end(), rest.begin(), rest.end());
  }
  FilterProgram program{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, seccomp_arch_native(), 1, 0),
                        BPF_STMT(BPF_JMP | BPF_JA, static_cast<uint32_t>(tests.size()))};
  program.insert(program.end(), tests.begin(), tests.end());
  return program;
}

}  // namespace

WatchFilters make_watch_filters(const Plan& plan, std::span<const sock_filter> filter) {
  const CallWatch& watch = plan.watch;
  const auto for_deputy = [&](uint32_t action) {
    return plan.filter.nested ? FilterProgram() : catch_opaque_calls(filter, action);
  };
  const FilterProgram caught = for_deputy(SECCOMP_RET_USER_NOTIF);
  if (caught.empty() && !watch.any()) return {};
  WatchFilters filters{joined(joined(refuse_second_listener(), caught), notify_of(watch.calls)),
                       {filter.begin(), filter.end()}};
  // The listener reaches the supervisor by sendmsg, which therefore cannot wait for an answer.
  const uint32_t to_send = evaluate(filter, {SYS_sendmsg, seccomp_arch_native()}).action;
  if (watch.refused && to_send == SECCOMP_RET_ALLOW) {
    // An errno from any filter beats a notification, so serve_call gives the errno instead.
    const FilterProgram rest = with_refusals_as(filter, SECCOMP_RET_USER_NOTIF);
    filters.notifying.insert(filters.notifying.end(), rest.begin(), rest.end());
    filters.plain = with_refusals_as(filter, SECCOMP_RET_ALLOW);
  } else {
    filters.notifying.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  filters.plain = joined(for_deputy(SECCOMP_RET_ALLOW), filters.plain);
  return filters;
}

void serve_call(int listener, std::span<const sock_filter> filter,
                std::span<Extension* const> extensions, DeputyLink* deputy) {
  seccomp_notif waiting{};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &waiting) < 0) {
    if (errno == ENOENT || errno == EINTR) return;  // its thread was interrupted
    throw_errno("take a system call");
  }
  const seccomp_data& data = waiting.data;
  WatchedCall call{.thread = static_cast<pid_t>(waiting.pid),
                   .architecture = data.arch,
                   .number = data.nr,
                   .refusal = refusal_in(evaluate(filter, data).action),
                   .listener = listener,
                   .id = waiting.id};
  std::copy(std::begin(data.args), std::end(data.args), call.arguments.begin());
  const bool is_for_deputy = deputy && deputy->wants(data);
  WatchedCall shown = call;
  if (is_for_deputy) shown.refusal = 0;
  for (Extension* extension : extensions) extension->on_call(shown);
  if (is_for_deputy && deputy->take(call)) return;
  if (shown.refusal != call.refusal) {
    for (Extension* extension : extensions) extension->on_call(call);  // the refusal stands
  }
  answer_call(listener, call.id, -call.refusal,
              call.refusal == 0 ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0);
}

bool WatchedCall::is(const char* name) const {
  return architecture == seccomp_arch_native() && number == seccomp_syscall_resolve_name(name);
}

bool WatchedCall::is_waiting() const {
  return ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}

std::optional<std::string> WatchedCall::path_at(size_t argument) const {
  std::array<char, PATH_MAX> buffer;
  const iovec ours{buffer.data(), buffer.size()};
  // In two parts, because the page after the string's may not be mapped.
  const uint64_t address = arguments.at(argument);
  const size_t first = PATH_MAX - address % PATH_MAX;
  const std::array<iovec, 2> theirs{{{reinterpret_cast<void*>(address), first},
                                     {reinterpret_cast<void*>(address + first), PATH_MAX - first}}};
  const ssize_t got = process_vm_readv(thread, &ours, 1, theirs.data(), theirs.size(), 0);
  const std::string_view bytes(buffer.data(), std::max<ssize_t>(got, 0));
  const size_t end = bytes.find('\0');
  if (end == kNotFound || !is_waiting()) return std::nullopt;
  return std::string(bytes.substr(0, end));
}

}  // namespace cordon
