#pragma once

#include "plan/seccomp/filter.hpp"

// Programs that go in front of a filter. Each answers a few calls, and falls off its end for all
// others. None touches a call that the policy denies.
namespace cordon {

inline constexpr int kFchmodat2 = 452;  // on every architecture
// The call through which i386 programs reach the socket calls, and two of its first arguments.
inline constexpr int kSocketcall = 102;
inline constexpr uint32_t kMakeSocket = 1, kMakeSocketPair = 8;

// Programs that see uid 0, such as tar and cp, give files away, and fail if they cannot. This
// answers such a chown with success, and the file keeps its owner.
FilterProgram ignore_new_owners(std::span<const sock_filter> filter, Identity own);

// The same for calls that take other ids or groups. A call that names only `own` is made, so
// Cordon's own change to that identity is real.
FilterProgram ignore_new_ids(std::span<const sock_filter> filter, Identity own);

// Gives `action` to each chmod that `filter` refuses only for its setgid bit.
FilterProgram catch_setgid_modes(std::span<const sock_filter> filter, uint32_t action);
// The same for all calls that `filter` refuses only because it cannot see what they would do, and
// for a chmod with a setuid bit.
FilterProgram catch_opaque_calls(std::span<const sock_filter> filter, uint32_t action);

// The kernel allows a second listener once the first is closed, as it is for an instant when the
// supervisor is killed. The command could then approve its own calls, so this refuses it one.
FilterProgram refuse_second_listener();

inline FilterProgram joined(FilterProgram first, std::span<const sock_filter> next) {
  first.insert(first.end(), next.begin(), next.end());
  return first;
}

// The filter of a command that sees itself as `user`.
inline FilterProgram filter_for(const FilterSpec& spec, Identity user) {
  const auto builtin = builtin_filter(spec.nested, spec.for_root);
  FilterProgram filter =
      spec.is_builtin() ? FilterProgram(builtin.begin(), builtin.end()) : compile_filter(spec);
  if (user.uid != 0) return filter;
  const FilterProgram ids = spec.for_installers ? ignore_new_ids(filter, user) : FilterProgram();
  return joined(joined(ids, ignore_new_owners(filter, user)), filter);
}

}  // namespace cordon
