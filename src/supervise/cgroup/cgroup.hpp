#pragma once

#include <poll.h>

#include <memory>
#include <optional>
#include <string>

#include "confine/cgroup_entry.hpp"
#include "plan/plan.hpp"
#include "policy/policy.hpp"

namespace cordon {

struct OwnCgroup {
  std::string folder, mount;
};
// Holds a process's own cgroup for each v1 controller, and under "" for v2.
using OwnCgroups = std::map<std::string, OwnCgroup, std::less<>>;

// The cgroup of one run. It is removed with this object, or by the next run after a SIGKILL.
class Cgroup {
 public:
  virtual ~Cgroup() = default;

  virtual const char* version() const = 0;
  virtual CgroupEntry entry() const = 0;
  // Says what to show, read-only, at each place where programs look for their own cgroup.
  virtual std::map<std::string, Show> folders_to_show() const = 0;
  // These are read back from the kernel, before the command starts.
  const Limits& applied() const {
    if (!applied_) applied_ = read_limits();
    return *applied_;
  }
  // Says where it is, for make_cgroup_beneath() and for another process that adopts it.
  virtual OwnCgroups places() const = 0;
  // For a lasting sandbox, whose commands each get a cgroup beneath this one. A kill for memory is
  // then their concern alone. Returns a way in for Cordon's own processes.
  virtual CgroupEntry share_among_commands() = 0;

  // This becomes ready when an out-of-memory kill may have happened.
  virtual pollfd memory_alarm() const = 0;
  // Whether the kernel has killed something in it for memory. Asking quiets the alarm.
  virtual bool killed_for_memory() = 0;
  std::optional<uint64_t> cpu_ms() const {
    const auto total = total_cpu_ms();
    return total ? std::optional(*total - std::min(*total, earlier_cpu_ms_)) : std::nullopt;
  }
  void restart_cpu_time() { earlier_cpu_ms_ = total_cpu_ms().value_or(0); }
  virtual std::optional<uint64_t> peak_memory() const = 0;
  virtual std::optional<bool> pids_limit_hit() const = 0;

 private:
  virtual Limits read_limits() const = 0;
  virtual std::optional<uint64_t> total_cpu_ms() const = 0;

  uint64_t earlier_cpu_ms_ = 0;
  mutable std::optional<Limits> applied_;
};

bool needs_cgroup(const Limits& limits);

// Refuses if this host cannot enforce the limits. `parent` is --cgroup-parent, or empty.
// If it is `nested`, the command can mount its own cgroup, and so write its files.
std::unique_ptr<Cgroup> make_cgroup(const Limits& limits, const std::string& parent,
                                    bool nested = false);
// Makes one for a command of a lasting sandbox.
std::unique_ptr<Cgroup> make_cgroup_beneath(const Cgroup& outer, const Limits& limits, bool nested);

// Moves this process to a scope of its own if systemd gives one, so that it outlives the caller's
// unit. It keeps the caller's limits.
void leave_callers_unit(const Limits& limits);

// Watches a cgroup that another process has made. Returns null if it leaves the way to swap open.
std::unique_ptr<Cgroup> adopt_cgroup(const Limits& limits, const OwnCgroups& places);
// Watches the cgroup that an engine has put `process` in, and leaves it to the engine. Refuses
// unless it has the limits.
std::unique_ptr<Cgroup> adopt_cgroup(const Limits& limits, pid_t process);

// Removes the cgroups that killed runs left where this run's would go.
void sweep_cgroups(const std::string& parent);

}  // namespace cordon
