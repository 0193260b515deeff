#pragma once

#include <optional>
#include <set>
#include <vector>

#include "base/poller.hpp"
#include "policy/receipt.hpp"
#include "supervise/cgroup/cgroup.hpp"
#include "supervise/extension.hpp"
#include "supervise/signals.hpp"
#include "supervise/stdio/streams.hpp"

namespace cordon {

// Follows one command to its end. It keeps the clock, enforces the limits, relays the streams,
// answers signals and decides the outcome. A subclass only says how to reach its kind of sandbox.
class Supervisor {
 public:
  struct Run {
    const Limits& limits;
    const Signals& signals;
    Streams* streams = nullptr;  // null if the command has the caller's own
    Cgroup* cgroup = nullptr;
    std::vector<Extension*> extensions;
    // --timeout counts from this time, or from start_clock() if it is unset.
    std::optional<uint64_t> began_ms;
  };
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  virtual ~Supervisor() = default;

 protected:
  explicit Supervisor(Run run) : run_(std::move(run)) {}

  // Adds the sandbox's own descriptors to the next wait.
  virtual void watch(Poller& poller) = 0;
  // Passes on a signal that this process has received.
  virtual void forward(Signals::Received signal) = 0;
  virtual void kill_all() = 0;
  // A subclass with limits of its own has check_limits() called by the time next_check().
  virtual uint64_t next_check() const { return kNever; }
  virtual void check_limits() {}

  void start_clock();
  // Sleeps until there is something to do, and does it.
  void step();
  bool is_running() const { return !status_ && !is_lost_; }
  void wait_for_end(Usage& usage);
  void drain_output();
  // Fills in what the cgroup has counted.
  void read_cgroup(Usage& usage);
  Outcome outcome() const;

  // Kills everything. The first cause is the one that the outcome gives.
  void end(Outcome cause);
  // Notes that the command has been sent a signal that asks it to end, and starts its grace period.
  void note_request_to_end(Signals::Received signal);
  uint64_t deadline() const;
  uint64_t next_wake() const;

  Run run_;
  bool is_built_ = true;
  bool is_lost_ = false;       // no status will come
  bool is_abandoned_ = false;  // something in the sandbox may never end
  std::optional<int> status_;  // the command's, as waitpid() gives it
  std::optional<Outcome> cause_;
  std::optional<uint64_t> started_at_;
  int asked_to_end_ = 0;  // the last signal that asked the run to end
  uint64_t kill_at_ = kNever;

 private:
  void wait_once();
  void enforce_limits();
  void enforce_cpu_time();
  ResourceExhausted out_of_memory() const;
  bool has_timed_out() const { return cause_ && std::holds_alternative<TimedOut>(*cause_); }

  std::set<int> requests_to_end_;
  int cancelled_by_ = 0;
  uint64_t abandon_at_ = kNever, drop_output_at_ = kNever, cpu_check_at_ = kNever;
};

}  // namespace cordon
