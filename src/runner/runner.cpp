#include "runner/runner.hpp"

#include "base/error.hpp"
#include "policy/values.hpp"
#include "runner/jobserver.hpp"

namespace cordon {
namespace {

// A dry run has the request's backend and extensions, but makes nothing on the host.
struct DryRun {
  DryRun(RunRequest asked, Preparation::Purpose purpose)
      : request(std::move(asked)), prepared(Preparation(request, purpose).finish()) {
    add_features(request, Preparation::kQuestion, prepared, features);
  }
  Job job() const { return {prepared.policy, prepared.facts, request.options}; }

  RunRequest request;
  Prepared prepared;
  Features features;
};

}  // namespace

Receipt run(RunRequest request) {
  Prepared prepared;
  std::unique_ptr<Backend> early;
  try {
    // A policy file may be a pipe, so it is read only once.
    if (!request.policy.extends.empty()) {
      request.policy = with_extended(request.policy, current_caller().policy_search());
    }
    if (request.command.empty()) {
      throw Refusal("there is no command to run",
                    "write it after --, as in: cordon run -- make test");
    }
    if (request.announce) share_jobserver(request);
    Preparation preparation(request);
    const Prepared& so_far = preparation.so_far();
    exec_helper_if_needed(request, so_far.policy);  // `cordon` may execute cordon-helper here
    // Nothing is made for a request that a ceiling may yet refuse.
    if (!preparation.has_ceilings()) {
      early = start_backend_early({so_far.policy, so_far.facts, request.options});
    }
    prepared = std::move(preparation).finish();
  } catch (const std::exception& error) {
    early.reset();
    return refuse_run(request, outcome_of(error));
  }
  const Strings command = request.command;
  return Sandbox(std::move(request), std::move(prepared), std::move(early)).start(command).wait();
}

Policy resolved_policy(const RunRequest& request) {
  return DryRun(request, Preparation::kRun).prepared.policy;
}

Strings missing_protections(const RunRequest& request) {
  const DryRun dry(request, Preparation::kQuestion);
  return dry.features.backend->missing(dry.job());
}

Strings describe_plan(const RunRequest& request) {
  const DryRun dry(request, Preparation::kQuestion);
  Strings steps = dry.features.backend->describe(dry.job());
  for (const auto& field : kLimitFields) {
    if (const Limit& limit = dry.prepared.policy.limits.*field.member; is_limited(limit)) {
      steps.push_back(concat("limit ", field.key, " ", format_limit(field.unit, *limit)));
    }
  }
  return steps;
}

}  // namespace cordon
