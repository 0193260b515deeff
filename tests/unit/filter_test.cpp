#include <doctest/doctest.h>
#include <linux/seccomp.h>
#include <seccomp.h>

#include "plan/seccomp/compact.hpp"
#include "policy/tables.hpp"
#include "supervise/call_listener.hpp"

namespace cordon {
namespace {

uint32_t answer(std::span<const sock_filter> program, int number, uint64_t first = 0) {
  return evaluate(program, {number, seccomp_arch_native(), 0, {first}}).action;
}

}  // namespace

TEST_CASE("a built-in filter answers as libseccomp's own program does") {
  for (const bool nested : {false, true}) {
    for (const bool for_root : {false, true}) {
      // Allowing what is allowed already makes it a custom filter, which is not compacted.
      const FilterProgram plain = compile_filter({{"read"}, {}, nested, for_root});
      const auto builtin = builtin_filter(nested, for_root);
      CHECK(builtin.size() < plain.size());
      for (const int first : {-3, 1000, 0x3fff'ff00, 0x4000'0000, 0x7fff'f000}) {
        for (int number = first - 1000; number < first + 1000; ++number) {
          REQUIRE(answer(builtin, number) == answer(plain, number));
        }
      }
    }
  }
}

TEST_CASE("a watched command may load a filter, but gets no listener of its own") {
  const Plan plan{.filter = {.for_root = true}};
  const FilterProgram program = make_watch_filters(plan, builtin_filter(false, true)).notifying;
  for (const uint32_t abi :
       {seccomp_arch_native(), uint32_t{SCMP_ARCH_X86}, uint32_t{SCMP_ARCH_ARM}}) {
    const auto with_flags = [&](uint64_t flags) {
      const int number = seccomp_syscall_resolve_name_arch(abi, "seccomp");
      return evaluate(program, {number, abi, 0, {SECCOMP_SET_MODE_FILTER, flags}}).action;
    };
    CHECK(with_flags(SECCOMP_FILTER_FLAG_TSYNC) == SCMP_ACT_ALLOW);
    CHECK(with_flags(SECCOMP_FILTER_FLAG_NEW_LISTENER) == SCMP_ACT_ERRNO(EBUSY));
  }
}

TEST_CASE("the filter allows nothing that is not listed") {
  std::vector<int> listed;
  for (const auto& group : tables::syscall_groups()) {
    if (!contains(split(tables::default_syscalls(), ' '), group.name)) continue;
    for (const auto call : split(group.text, ' ')) {
      listed.push_back(seccomp_syscall_resolve_name(std::string(call).c_str()));
    }
  }
  for (int number = 0; number < 2000; ++number) {
    const bool allowed = answer(builtin_filter(false, false), number, 1) == SCMP_ACT_ALLOW;
    REQUIRE(allowed == contains(listed, number));
  }
}

TEST_CASE("a foreign ABI is killed") {
  CHECK(evaluate(builtin_filter(false, false), {1, SCMP_ARCH_X86}).action == SCMP_ACT_KILL_PROCESS);
  CHECK(evaluate(builtin_filter(false, false), {1, SCMP_ARCH_ARM}).action == SCMP_ACT_KILL_PROCESS);
}

}  // namespace cordon
