#pragma once

#include <linux/filter.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "confine/cgroup_entry.hpp"
#include "confine/private_terminal.hpp"
#include "plan/plan.hpp"

//   supervisor ── clone ──► init (PID 1) ── clone ──► command (PID 2)
//       │ ─── late plan ───► (if it started early)    makes the other namespaces, loads the filter
//       │                    builds the root
//       │                    joins them       ◄────── ready
//       │ ◄── kBuilt ─────── drops its powers
//       │ ─── kStart ──────► (only with `hold`) ────► drops its powers
//       │ ─── the command's words ──────────────────► execve
//       │ ─── orders ──────► reaps
//       │ ◄── kEnded ─────── after killing and reaping all that is left
//
// The two halves of the set-up run side by side. Init stays outside the run's cgroup, so that no
// limit can stop it from ending the run.
namespace cordon {

struct Launch {
  const Plan& plan;
  Strings command;
  std::span<const sock_filter> filter;
  std::array<int, 3> stdio;  // the caller's descriptors, or kPrivateTerminal
  std::string stdin_file;    // if set, stdin is this file, opened again on a read-only mount
  std::optional<PrivateTerminal> terminal;
  std::vector<int> keep_fds;
  CgroupEntry cgroup;
  bool hold = false;                          // wait for kStart once the sandbox is built
  std::span<const sock_filter> watch_filter;  // if any, it is loaded with a listener
  // If any, it is loaded instead where the kernel gives no listener.
  std::span<const sock_filter> unwatched_filter;
  int command_channel = -1;    // if set, the command's words come there, just before execve
  bool reports_space = false;  // send kSpace
  // If `plan` has only its frame, this points to it, and late_plan.hpp sends the rest and `hold`.
  Plan* partial_plan = nullptr;
  // If set, the sandbox lasts: it has no command of its own, and runs those that come on this
  // channel. See entry.hpp.
  int entries = -1;
};

// Init and the command's process send these to InitSupervisor::take_report(). The channel is
// close-on-exec, so the command itself cannot send one.
struct InitReport {
  enum Kind {
    kTerminal,    // with the pty's master
    kStdin,       // with the reopened stdin, whose offset the supervisor copies back
    kSpace,       // with the tmpfs of the private folders, and the sandbox's /proc
    kRoot,        // with the sandbox's root folder and its mount namespace
    kBuilt,       // with the UDP socket at kNameServer, if the network is its own
    kListener,    // with the seccomp listener
    kFailed,      // `stage`, `code` (errno), `rule` and `text`
    kNotStarted,  // `code` (execve's errno)
    kStopped,     // `code` (the signal, or SIGCONT once kForeground is carried out)
    kBusy,        // a lasting sandbox has a process other than init
    kIdle,        // it has none
    kEnded,       // `code` (the wait status), `cpu_ms`, `timed_out` and `private_full`
  } kind;
  enum Stage { kOther, kNamespaces, kIdMap, kRule, kChdir, kRlimit } stage = kOther;
  int code = 0;
  uint32_t rule = 0;  // with kRule: the index of the plan's rule that failed
  uint64_t cpu_ms = 0;
  bool timed_out = false, private_full = false;
  bool alone = false;  // with cordon-bwrap's kEnded: the reaper has no child left
  std::array<char, 200> text{};
};

// The supervisor sends these to init, which carries them out in reap().
struct Order {
  enum Kind {
    kStart,
    kSignalGroup,
    kSignalCommand,
    kForeground,
    kKillAll,
    kSetClock,
    kLeaveRunning,  // after an entered command's kEnded; with the read ends of its output
  } kind;
  int signal = 0;
  // Unless it is 0, init ends the run by itself after this long, in case the supervisor is stopped.
  uint64_t time_left_ms = 0;
};

struct Started {
  pid_t init;
  Fd pidfd;
  Fd channel;
};

// Returns only in the caller, which must have one thread. The child runs Init::run().
Started fork_init(const Launch& launch);

}  // namespace cordon
