#pragma once

#include <linux/seccomp.h>

#include <span>

#include "plan/seccomp/filter.hpp"

namespace cordon {

struct FilterAnswer {
  uint32_t action;
  bool used_arguments;
};
// Works out what the kernel would answer for this call.
FilterAnswer evaluate(std::span<const sock_filter> program, const seccomp_data& call);

// Shortens a program that looks only at the ABI and the call's number. libseccomp has a test for
// each call, and the result has one for each range of calls with the same answer. The kernel
// compiles the filter at every start, so a shorter one starts faster.
FilterProgram compact(const FilterProgram& program, uint32_t architecture);

}  // namespace cordon
