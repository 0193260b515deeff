#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "host/facts.hpp"
#include "policy/receipt.hpp"
#include "supervise/supervisor.hpp"

namespace cordon {

// What a run needs that is no part of its policy.
struct RunOptions {
  Stdio stdio;
  std::vector<int> keep_fds;
  std::string cgroup_parent;
  // If set, it has the policy's limits, and other runs are in it too. Native only.
  Cgroup* shared_cgroup = nullptr;
  std::vector<Extension*> extensions;
  // When the set-up began, by monotonic_ms(). --timeout counts from here, or if this is unset, from
  // the start of the command.
  std::optional<uint64_t> began_ms;
  // If set, it holds what earlier runs under the same --disk have added, and this run adds to it.
  uint64_t* disk_used = nullptr;
  // The sandbox may wait a long time for its command. Native only.
  bool is_built_ahead = false;
};

struct Job {
  const Policy& policy;  // resolved
  const HostFacts& facts;
  const RunOptions& options;
};

// A backend's side of one sandbox. Nothing of it outlives this object.
class BackendSandbox {
 public:
  virtual ~BackendSandbox() = default;

  // Waits until it is built. False if that failed, or if it no longer fits the host.
  virtual bool is_ready() { return true; }
  // The command has to last until wait() returns.
  virtual void start(const Strings& command) = 0;
  // Fills in the outcome, what was enforced, and the usage.
  virtual void wait() = 0;
  // After wait(): an init that is all that is left. The kernel is slow to free its namespaces, so
  // the caller does its other work before it reaps this.
  virtual Process take_idle_init() { return {}; }
};

// A backend enforces all of a policy, or throws a Refusal before anything runs.
class Backend {
 public:
  virtual ~Backend() = default;

  // The protections of the default sandbox that it cannot give on this host, by the names that
  // `enforced.missing` uses.
  virtual Strings missing(const Job& job) const = 0;
  // The steps that create() would take, one a line.
  virtual Strings describe(const Job& job) const = 0;
  // What the job refers to, and the receipt, have to outlive the sandbox. The process must have one
  // thread.
  virtual std::unique_ptr<BackendSandbox> create(const Job& job, Receipt& receipt) = 0;
};

}  // namespace cordon
