#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "host/resolve.hpp"
#include "policy/ceiling.hpp"
#include "policy/receipt.hpp"

// One run, from a policy to a receipt. Every front end comes through here.
namespace cordon {

// What a request's policy and paths turned out to be.
struct Survey {
  ResolvedPolicy resolved;
  HostFacts facts;
};

struct RunRequest {
  Policy policy;  // as the user gave it, or already resolved
  Strings command;
  RunOptions options;
  std::string receipt_file;       // absolute; written for every outcome
  bool announce = false;          // print notices, such as that the run has no workspace
  std::vector<Ceiling> ceilings;  // from load_ceiling(); the system's applies without being named
  bool tries_rustc_wrapper = true;
  bool explain = false;     // fill in the receipt's `denials`
  std::string save_policy;  // absolute; with `explain`, gets the options that would allow them
  // If set, it keeps the survey for the next run of this request. Empty it when the host changes.
  std::optional<Survey>* kept_survey = nullptr;
  std::string changes;  // absolute; in `copy` mode, a folder for what the command changed
  // For a front end's own additions, such as a copy that several runs share. It is called once
  // the policy has decided what is shown and has passed the ceilings, and gives more extensions.
  std::function<std::vector<std::unique_ptr<Extension>>(Policy&, HostFacts&)> adjust;
};

// Never throws for a bad policy or a failed sandbox: the outcome says so. The process must have
// one thread; it is left with the signals that a supervisor answers blocked.
Receipt run(const RunRequest& request);

// The resolved policy, and the steps that its backend would take. These throw a Refusal.
Policy resolved_policy(const RunRequest& request);
Strings planned_steps(const RunRequest& request);
// What its backend declares that it cannot give, as in `enforced.missing`.
Strings missing_protections(const RunRequest& request);

// For a run that never got as far as run(), such as one with a bad option.
Receipt refuse_run(const RunRequest& request, const std::exception& error);

}  // namespace cordon
