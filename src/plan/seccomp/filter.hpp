#pragma once

#include <linux/filter.h>

#include <span>
#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace cordon {

using FilterProgram = std::vector<sock_filter>;

// Compiles policies/syscalls.json with libseccomp. Refuses a name that it does not know.
FilterProgram compile_filter(const FilterSpec& spec);
// This filter limits what the sandbox's init may do once the command runs.
FilterProgram compile_init_filter();

// These are the same programs, compiled at build time by tools/compile_filters.cpp.
std::span<const sock_filter> builtin_filter(bool nested, bool for_root);
std::span<const sock_filter> builtin_init_filter();

inline std::string filter_name(const FilterSpec& spec) {
  return concat(spec.is_builtin() ? "default" : "custom", spec.nested ? "+nested" : "",
                spec.for_root ? "+no-setuid" : "", spec.for_installers ? "+one-user" : "");
}

}  // namespace cordon
