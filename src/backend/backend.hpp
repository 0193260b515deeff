#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/facts.hpp"
#include "policy/receipt.hpp"
#include "supervise/extension.hpp"
#include "supervise/stdio/streams.hpp"

namespace cordon {

class Cgroup;
struct HeadStart;

// This run cannot use a sandbox that was built ahead of its command. Nothing has run.
struct NotWarm {};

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
  // The process exits right after the run, so it need not wait for the kernel to free namespaces.
  bool last_in_process = false;
  // If set, init is kept until this is closed, and the kernel's freeing with it.
  Fd* idle_init = nullptr;
  // If set, the sandbox is built first, and this then waits for its command. It is given a
  // descriptor that is readable if the sandbox has broken, and may throw NotWarm.
  std::function<Strings(int sandbox)> await_command;
  std::shared_ptr<HeadStart> head_start;  // native only
};

struct Job {
  const Policy& policy;  // resolved
  const HostFacts& facts;
  const Strings& command;
  const RunOptions& options;
};

// A backend enforces all of a policy, or throws a Refusal before anything runs.
class Backend {
 public:
  virtual ~Backend() = default;

  // The protections of the default sandbox that it cannot give on this host, by the names that
  // `enforced.missing` uses.
  virtual Strings missing(const Job& job) const = 0;
  // The steps that run() would take, one a line.
  virtual Strings describe(const Job& job) const = 0;
  // Fills in the outcome, what was enforced, and the usage. The process must have one thread.
  virtual void run(const Job& job, Receipt& receipt) const = 0;
};

}  // namespace cordon
