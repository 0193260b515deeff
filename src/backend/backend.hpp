#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "host/facts.hpp"
#include "policy/receipt.hpp"
#include "supervise/supervisor.hpp"

namespace cordon {

// A run needs these settings too, but they are no part of its policy.
struct RunOptions {
  Stdio stdio;
  std::vector<int> keep_fds;
  std::string cgroup_parent;
  // If set, a native run joins this cgroup, which has the policy's limits and holds other runs.
  Cgroup* shared_cgroup = nullptr;
  std::vector<Extension*> extensions;
  // --timeout counts from this monotonic_ms(), or from the command's start if this is unset.
  std::optional<uint64_t> began_ms;
  // If set, it holds what earlier runs under the same --disk have added, and this run adds to it.
  uint64_t* disk_used = nullptr;
  // A native sandbox that is built ahead may wait a long time for its command.
  bool is_built_ahead = false;
  // If set, a native sandbox lasts, and its init takes commands on this channel.
  int entries = -1;
};

struct Job {
  const Policy& policy;  // resolved
  const HostFacts& facts;
  const RunOptions& options;
};

// What a command needs to enter a lasting sandbox.
struct SandboxInside {
  const Plan& plan;
  const Cgroup* cgroup;
  Enforced enforced;
};

// This is a backend's side of one sandbox. Nothing of the sandbox outlives this object.
class BackendSandbox {
 public:
  virtual ~BackendSandbox() = default;

  // Waits until the sandbox is built. Returns false if that failed or it no longer fits the host.
  virtual bool is_ready() { return true; }
  // A native sandbox has this from Extension::on_start() on.
  virtual std::optional<SandboxInside> inside() const { return std::nullopt; }
  // The command has to last until wait() returns.
  virtual void start(const Strings& command) = 0;
  // Fills in the outcome, what was enforced, and the usage.
  virtual void wait() = 0;
  // After wait(), this hands over init if no other process is left. The kernel is slow to free its
  // namespaces, so the caller does its other work before it reaps init.
  virtual Process take_idle_init() { return {}; }
};

// A backend enforces all of a policy, or throws a Refusal before anything runs.
class Backend {
 public:
  virtual ~Backend() = default;

  // Lists the default protections that it cannot give on this host, as `enforced.missing` does.
  virtual Strings missing(const Job& job) const = 0;
  // Describes what create() would do, with one line for each rule or setting.
  virtual Strings describe(const Job& job) const = 0;
  // The job's parts and the receipt have to outlive the sandbox. The process must have one thread.
  virtual std::unique_ptr<BackendSandbox> create(const Job& job, Receipt& receipt) = 0;
};

}  // namespace cordon
