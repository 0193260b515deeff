#pragma once

#include <linux/seccomp.h>

#include <span>

#include "plan/seccomp/filter.hpp"

namespace cordon {

struct FilterAnswer {
  uint32_t action;
  bool used_arguments;
};
// What the kernel would answer for this call.
FilterAnswer evaluate(std::span<const sock_filter> program, const seccomp_data& call);

// An equivalent program, for one that looks only at the ABI and the call's number. libseccomp
// spends an instruction on each call and this one on each run of like answers, which the kernel
// then translates in a fraction of the time, at every start.
FilterProgram compact(const FilterProgram& program, uint32_t architecture);

}  // namespace cordon
