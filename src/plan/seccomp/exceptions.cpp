#include "plan/seccomp/exceptions.hpp"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>

#include "plan/seccomp/compact.hpp"

namespace cordon {
namespace {

// A call, and the place of one of its arguments.
using CallArgument = std::pair<int, unsigned>;

constexpr std::array kCallsWithMode{
#ifdef SYS_chmod
    CallArgument{SYS_chmod, 1},
#endif
    CallArgument{SYS_fchmod, 1}, CallArgument{SYS_fchmodat, 2}, CallArgument{kFchmodat2, 2}};
constexpr std::array kCallsWithOwner{
#ifdef SYS_chown
    CallArgument{SYS_chown, 1}, CallArgument{SYS_lchown, 1},
#endif
    CallArgument{SYS_fchown, 1}, CallArgument{SYS_fchownat, 2}};

constexpr sock_filter load_word(size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
}
constexpr sock_filter load_argument(unsigned index) {
  return load_word(offsetof(seccomp_data, args) + index * sizeof(uint64_t));
}
constexpr sock_filter skip_by_value(uint32_t value, size_t if_equal, size_t otherwise) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, static_cast<uint8_t>(if_equal),
                  static_cast<uint8_t>(otherwise));
}
constexpr sock_filter answer_with(uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }

FilterProgram only_if(size_t field, uint32_t value, const FilterProgram& steps) {
  if (steps.empty()) return {};
  return joined({load_word(field), skip_by_value(value, 0, steps.size())}, steps);
}
void add_for_call(FilterProgram& program, int number, const FilterProgram& steps) {
  program = joined(std::move(program), only_if(offsetof(seccomp_data, nr), number, steps));
}
FilterProgram for_abi(const FilterProgram& steps, uint32_t architecture = seccomp_arch_native()) {
  return only_if(offsetof(seccomp_data, arch), architecture, steps);
}

uint32_t action_for(std::span<const sock_filter> filter, CallArgument call, uint64_t value = 0) {
  seccomp_data data{call.first, seccomp_arch_native()};
  data.args[call.second] = value;
  return evaluate(filter, data).action;
}

// Catches each chmod that is refused for a mode with `wanted` and without `unwanted`.
FilterProgram catch_modes(std::span<const sock_filter> filter, uint32_t action, uint32_t wanted,
                          uint32_t unwanted) {
  FilterProgram program;
  for (const CallArgument& call : kCallsWithMode) {
    if (action_for(filter, call) != SCMP_ACT_ALLOW ||
        action_for(filter, call, wanted) == SCMP_ACT_ALLOW) {
      continue;
    }
    add_for_call(
        program, call.first,
        {load_argument(call.second), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, wanted | unwanted),
         skip_by_value(wanted, 0, 1), answer_with(action)});
  }
  return for_abi(program);
}

constexpr uint32_t kUnchanged = UINT32_MAX;

}  // namespace

FilterProgram ignore_new_ids(std::span<const sock_filter> filter, Identity own) {
  FilterProgram program;
  const auto add = [&](int number, unsigned count, uint32_t id) {
    if (action_for(filter, {number, 0}) != SCMP_ACT_ALLOW) return;
    FilterProgram steps;
    for (unsigned index = 0; index < count; ++index) {
      steps.insert(steps.end(), {load_argument(index), skip_by_value(id, 2, 0),
                                 skip_by_value(kUnchanged, 1, 0), answer_with(SCMP_ACT_ERRNO(0))});
    }
    add_for_call(program, number, steps);
  };
  add(SYS_setuid, 1, own.uid);
  add(SYS_setreuid, 2, own.uid);
  add(SYS_setresuid, 3, own.uid);
  add(SYS_setgid, 1, own.gid);
  add(SYS_setregid, 2, own.gid);
  add(SYS_setresgid, 3, own.gid);
  if (action_for(filter, {SYS_setgroups, 0}) == SCMP_ACT_ALLOW) {
    add_for_call(program, SYS_setgroups, {answer_with(SCMP_ACT_ERRNO(0))});
  }
  return for_abi(program);
}

FilterProgram ignore_new_owners(std::span<const sock_filter> filter, Identity own) {
  FilterProgram program;
  for (const auto& [number, uid] : kCallsWithOwner) {
    if (action_for(filter, {number, uid}) != SCMP_ACT_ALLOW) continue;
    add_for_call(program, number,
                 {load_argument(uid), skip_by_value(own.uid, 1, 0), skip_by_value(kUnchanged, 0, 3),
                  load_argument(uid + 1), skip_by_value(own.gid, 2, 0),
                  skip_by_value(kUnchanged, 1, 0), answer_with(SCMP_ACT_ERRNO(0))});
  }
  return for_abi(program);
}

FilterProgram catch_setgid_modes(std::span<const sock_filter> filter, uint32_t action) {
  return catch_modes(filter, action, S_ISGID, S_ISUID);
}

FilterProgram refuse_second_listener() {
  const FilterProgram refusal{
      load_argument(1),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, SECCOMP_FILTER_FLAG_NEW_LISTENER, 0, 1),
      answer_with(SCMP_ACT_ERRNO(EBUSY))};
  const auto for_call = [&](int number) {
    return only_if(offsetof(seccomp_data, nr), number, refusal);
  };
  constexpr int kX32Bit = 0x4000'0000, kOnI386 = 354, kOnArm = 383;
  return joined(joined(for_abi(joined(for_call(SYS_seccomp), for_call(SYS_seccomp | kX32Bit))),
                       for_abi(for_call(kOnI386), SCMP_ARCH_X86)),
                for_abi(for_call(kOnArm), SCMP_ARCH_ARM));
}

FilterProgram catch_opaque_calls(std::span<const sock_filter> filter, uint32_t action) {
  FilterProgram opens, sockets;
  if (action_for(filter, {SYS_openat2, 0}) == SCMP_ACT_ERRNO(ENOSYS)) {
    add_for_call(opens, SYS_openat2, {answer_with(action)});
    // Nothing may be opened on behalf of a process that has restricted itself.
    if (action_for(filter, {SYS_landlock_restrict_self, 0}) == SCMP_ACT_ALLOW)
      add_for_call(opens, SYS_landlock_restrict_self, {answer_with(action)});
  }
  const uint32_t to_socket =
      evaluate(filter, {kSocketcall, SCMP_ARCH_X86, 0, {kMakeSocket}}).action;
  if ((to_socket & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO) {
    add_for_call(sockets, kSocketcall,
                 {load_argument(0), skip_by_value(kMakeSocket, 1, 0),
                  skip_by_value(kMakeSocketPair, 0, 1), answer_with(action)});
  }
  const FilterProgram modes =
      joined(catch_setgid_modes(filter, action), catch_modes(filter, action, S_ISUID, 0));
  return joined(joined(modes, for_abi(opens)), for_abi(sockets, SCMP_ARCH_X86));
}

}  // namespace cordon
