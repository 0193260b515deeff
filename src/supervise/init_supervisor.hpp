#pragma once

#include <span>

#include "confine/launch.hpp"
#include "supervise/cgroup/outer_limits.hpp"
#include "supervise/deputy_link.hpp"
#include "supervise/disk_watch.hpp"
#include "supervise/supervisor.hpp"

namespace cordon {

struct Ending {
  std::optional<InitReport> failure;  // kFailed or kNotStarted: the command never ran
  bool built = false;
  Fd root, mounts;         // the sandbox's root folder and mount namespace; native only
  bool emptied = false;    // init has killed and reaped every other process
  bool abandoned = false;  // something in the sandbox may never end
  Outcome outcome;
  Usage usage;
  Limits outer_limits;
  Strings unresolved;
  bool interrupted = false;
  int asked_to_end = 0;
};

// Supervises a sandbox through its init, with the messages of confine/launch.hpp.
class InitSupervisor : public Supervisor {
 public:
  struct Options {
    bool hold;  // the same as Launch::hold
    DiskWatch& disk;
    const OuterLimits* outer = nullptr;
    std::span<const sock_filter> filter;  // decides the calls that are watched
    DeputyLink* deputy = nullptr;
  };
  InitSupervisor(Run run, const Started& init, Options options);

  // Waits until init reports kBuilt. Returns false if the sandbox fails or ends first.
  bool await_built();
  // Lets the command run: now, or as soon as the sandbox is built.
  void start();
  // Returns once nothing of the command is left.
  Ending wait();

 private:
  void watch(Poller& poller) override;
  void forward(Signals::Received signal) override;
  void kill_all() override { order(Order::kKillAll); }
  uint64_t next_check() const override {
    return is_idle_ && has_checked_ ? kNever : options_.disk.next_check().value_or(kNever);
  }
  void check_limits() override;

  void order(Order::Kind kind, int signal = 0) const;
  void take_report();
  void on_built();
  void begin_run(Order::Kind kind);
  void give_terminal();
  void follow_stop(int signal);
  void pause_with_command(int signal, bool whole_job);
  uint64_t outer_oom_kills() const { return options_.outer ? options_.outer->oom_kills() : 0; }
  void look_for_outer_kill();

  const Started& init_;
  const Options options_;
  Terminal* terminal_;
  Fd name_server_, listener_;
  Ending ending_;
  uint64_t oom_kills_ = outer_oom_kills();
  int expected_stops_ = 0;
  bool may_start_ = false, typed_interrupt_ = false, is_giving_terminal_ = false;
  bool is_idle_ = false, has_checked_ = false;  // an idle sandbox's disk is checked once more
};

}  // namespace cordon
