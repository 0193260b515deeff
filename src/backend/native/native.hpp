#pragma once

#include "backend/backend.hpp"
#include "supervise/supervisor.hpp"

namespace cordon {

// Namespaces, cgroups, seccomp and Landlock, set up by Cordon itself.
class NativeBackend : public Backend {
 public:
  Strings missing(const Job& job) const override;
  Strings describe(const Job& job) const override;
  void run(const Job& job, Receipt& receipt) const override;
};

// Makes the cgroup and the namespaces while the caller goes on to gather the facts: of those, only
// the caller and the workspace are needed. For RunOptions::head_start; the job's options must last.
std::shared_ptr<HeadStart> start_ahead(const Job& job);

// For every backend that supervise() follows.

// Whether the command waits for Order::kStart.
bool has_to_hold(const Job& job);
// All but the filter.
Launch launch_for(const Job& job, const Plan& plan, Streams& streams, const Cgroup* cgroup);
// Fills in the outcome and, if the sandbox was built, the usage, limits and filter. Returns whether
// it was.
bool record_ending(const Ending& ending, const Plan& plan, const Job& job, const Cgroup* cgroup,
                   Receipt& receipt);

}  // namespace cordon
