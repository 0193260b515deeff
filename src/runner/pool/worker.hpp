#pragma once

#include <string>

#include "base/json.hpp"
#include "base/observe.hpp"
#include "runner/ceilings.hpp"
#include "runner/lasting/lasting.hpp"
#include "runner/pool/ticket.hpp"
#include "runner/runner.hpp"

namespace cordon {

struct Assignment {
  const RunRequest& base;
  const std::string& folder;  // the current folder, by name: it may be replaced
  const std::string& policy;  // JSON, on top of the base's; or empty
  bool ahead;                 // build each sandbox before its command comes
};

// A worker uses the same preparation for run after run, until the host changes.
struct CachedPreparation {
  Observations seen;
  Policy asked;
  Prepared prepared;
  std::string digest;  // of the resolved policy
};

// A worker keeps this from one ticket to the next.
struct WorkerState {
  std::optional<CachedPreparation> cached;
  std::optional<Sandbox> sandbox;  // the last one is destroyed only after the next ticket is out
};

// Serves one ticket. Returns false if it was dropped unused.
bool serve_ticket(const Assignment& assignment, WorkerState& state, WorkerEnds ends);

// Serves a ticket for a lasting sandbox. pool/sandbox_tasks.cpp defines this.
void serve_sandbox_task(const Assignment& assignment, const Task& task, Owner owner,
                        WorkerEnds ends);

// Adds a policy, or a list of them in order, with all that they extend. A request's are read
// under `ceilings`.
void add_policies(Policy& policy, const JsonInput& added, const Ceilings* ceilings = nullptr);

}  // namespace cordon
