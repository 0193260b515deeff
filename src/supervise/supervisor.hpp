#pragma once

#include <functional>
#include <optional>
#include <span>

#include "confine/launch.hpp"
#include "policy/receipt.hpp"
#include "supervise/cgroup/cgroup.hpp"
#include "supervise/cgroup/outer_limits.hpp"
#include "supervise/disk_watch.hpp"
#include "supervise/extension.hpp"
#include "supervise/signals.hpp"
#include "supervise/stdio/streams.hpp"

namespace cordon {

struct Watch {
  const Started& sandbox;
  const Limits& limits;
  const Signals& signals;
  Streams& streams;
  Cgroup* cgroup;
  std::span<Extension* const> extensions;
  bool hold;                            // as in the launch
  std::function<void()> on_built;       // for chores that should not delay the start
  std::span<const sock_filter> filter;  // decides the calls that are watched
  std::function<void()> before_start;   // it may wait for a command
  // When the clock of the timeout started. If unset, it starts when `before_start` returns.
  std::optional<uint64_t> began_ms;
  DiskWatch* disk = nullptr;
  const OuterLimits* outer = nullptr;
};

struct Ending {
  std::optional<InitReport> failure;  // kFailed or kNotStarted: the command never ran
  bool built = false;
  Fd root, mounts;         // the sandbox's root folder and mount namespace; native only
  bool emptied = false;    // init has killed and reaped every other process
  bool abandoned = false;  // something in it may never end
  Outcome outcome;
  Usage usage;
  Limits outer_limits;
  Strings unresolved;
  bool interrupted = false;
  int asked_to_end = 0;
};

// Follows a sandbox until nothing of its command is left. It sleeps unless there is work to do.
Ending supervise(const Watch& watch);

}  // namespace cordon
