#pragma once

#include <seccomp.h>

#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"
#include "plan/seccomp/filter.hpp"

namespace cordon {

using Condition = scmp_arg_cmp;

// The kernel ignores the upper half of an int, so a comparison must too.
inline Condition low_equals(unsigned argument, uint32_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
}
inline Condition has_bits(unsigned argument, uint32_t bits) {
  return {argument, SCMP_CMP_MASKED_EQ, bits, bits};
}

inline uint32_t architecture_of_32bit() {
  return seccomp_arch_native() == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM;
}

class FilterCompiler {
 public:
  FilterCompiler(uint32_t otherwise, bool with_32bit)
      : context_(start(otherwise), seccomp_release) {
    if (!context_) throw SystemError("start a filter", ENOMEM);
    must(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS),
         "refuse foreign ABIs");
    must(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2), "sort a filter");
    if (with_32bit) must(seccomp_arch_add(context_.get(), architecture_of_32bit()), "add an ABI");
  }

  // A call that this libseccomp does not know gets no rule, and so the allow-list's ENOSYS.
  void add(uint32_t action, std::string_view call, std::initializer_list<Condition> when = {}) {
    const int number = seccomp_syscall_resolve_name(std::string(call).c_str());
    if (number == __NR_SCMP_ERROR) return;
    must(seccomp_rule_add_array(context_.get(), action, number, when.size(), when.begin()),
         concat("add a rule for ", call));
  }

  FilterProgram program() const {
    const Fd file = memory_file();
    must(seccomp_export_bpf(context_.get(), file.get()), "compile a filter");
    check(lseek(file.get(), 0, SEEK_SET), "rewind a filter");
    const std::string bytes = read_all(file.get());
    FilterProgram result(bytes.size() / sizeof(sock_filter));
    std::memcpy(result.data(), bytes.data(), bytes.size());
    return result;
  }

 private:
  // By default libseccomp offers only the features of the running kernel, and finds none under the
  // emulator of a cross-build.
  static scmp_filter_ctx start(uint32_t otherwise) {
    constexpr unsigned kWithNotifications = 5;
    must(seccomp_api_set(kWithNotifications), "set up libseccomp");
    return seccomp_init(otherwise);
  }

  static void must(int result, std::string_view action) {
    if (result < 0) throw SystemError(action, -result);
  }

  std::unique_ptr<void, void (*)(void*)> context_;
};

}  // namespace cordon
