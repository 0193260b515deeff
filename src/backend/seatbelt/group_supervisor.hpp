#pragma once

#include "base/program.hpp"
#include "supervise/supervisor.hpp"

namespace cordon {

// Supervises a command in a session of its own, on a system with no namespaces and no way to adopt
// orphans. Its process group ends with it, and also if this process is killed.
class GroupSupervisor : public Supervisor {
 public:
  GroupSupervisor(Run run, HostCommand command);
  ~GroupSupervisor() override;

  // Fills in the outcome and the wall time.
  void wait(Receipt& receipt);

 private:
  void watch(Poller& poller) override;
  void forward(Signals::Received signal) override;
  void kill_all() override { signal_group(SIGKILL); }

  void signal_group(int number) const;
  void reap_if_ended();

  Fd alive_;  // when it closes, the watchdog kills the group
  Process command_, watchdog_;
};

}  // namespace cordon
