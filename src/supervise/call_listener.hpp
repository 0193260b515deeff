#pragma once

#include <linux/seccomp.h>

#include <span>

#include "plan/seccomp/filter.hpp"
#include "supervise/deputy_link.hpp"
#include "supervise/extension.hpp"

// Shows extensions the system calls that a plan watches. A process can have only one seccomp
// listener, so they share this one.
namespace cordon {

// The two filters of a run that is watched. Together they allow exactly what `filter` does, but
// for the calls that go to the deputy. Both are empty if the run needs no listener.
struct WatchFilters {
  FilterProgram notifying;  // loaded with the listener
  FilterProgram plain;      // in place of `filter`
};
WatchFilters make_watch_filters(const Plan& plan, std::span<const sock_filter> filter);

// Takes one waiting call, shows it to the extensions, and answers it as `filter` says.
void serve_call(int listener, std::span<const sock_filter> filter,
                std::span<Extension* const> extensions, DeputyLink* deputy);

}  // namespace cordon
