#include "verify/judge.hpp"

#include "base/units.hpp"
#include "verify/report/output.hpp"

namespace cordon::verify {
namespace {

constexpr int kCommandNotFound = 127;

bool shows_any(std::string_view output, const Strings& patterns) {
  return std::ranges::any_of(
      patterns, [&](const auto& sign) { return output.find(sign) != std::string_view::npos; });
}

// A tool that meets a full disk often removes what it was writing, which frees some of it again.
bool filled_disk(std::string_view output, uint64_t free_bytes) {
  constexpr uint64_t kFull = uint64_t{1} << 20;
  constexpr uint64_t kNearlyFull = uint64_t{1} << 30;
  return free_bytes < kFull ||
         (free_bytes < kNearlyFull && shows_any(output, {"o space left on device"}));
}

// Returns a problem if the command did not get to give its answer.
std::optional<Problem> interruption(const Receipt& receipt, const StageFacts& facts) {
  const Outcome& outcome = receipt.outcome;
  const std::string said = describe_outcome(receipt);
  if (const auto* exhausted = std::get_if<ResourceExhausted>(&outcome)) {
    return Problem{Reason::kResourceExhausted, said, exhausted->resource};
  }
  if (std::holds_alternative<TimedOut>(outcome)) {
    if (facts.out_of_budget) {
      return Problem{Reason::kTimedOut, "the time for all stages ran out; raise it with --timeout"};
    }
    const Limit& timeout = receipt.enforced.limits.timeout;
    if (!timeout) return Problem{Reason::kTimedOut, said};
    return Problem{Reason::kTimedOut,
                   concat("it timed out after ", format_duration(*timeout),
                          "; raise that with --stage-timeout, or with the stage's own timeout")};
  }
  if (std::holds_alternative<Cancelled>(outcome) || receipt.asked_to_end != 0 ||
      receipt.interrupted) {
    return Problem{Reason::kCancelled, "it was cancelled by a signal"};
  }
  if (std::holds_alternative<Refused>(outcome)) return Problem{Reason::kBackendUnavailable, said};
  if (std::holds_alternative<BackendFailed>(outcome)) return Problem{Reason::kBackendFailed, said};
  if (std::holds_alternative<NotStarted>(outcome)) return Problem{Reason::kConfigError, said};
  if (receipt.network && !receipt.network->complete) {
    return Problem{Reason::kEgressLogIncomplete, "not every connection could be logged"};
  }
  return std::nullopt;
}

std::string wanted_host(const Receipt& receipt) {
  const NetworkLog log = receipt.network.value_or(NetworkLog());
  const Strings& hosts = log.denied.empty() ? log.unresolved : log.denied;
  return hosts.empty() ? "HOST" : shell_quote(hosts.front());
}

// Returns a problem if the limits or the machine may have caused the failure.
std::optional<Problem> environment_problem(const Stage& stage, const StageResult& result,
                                           const Receipt& receipt, std::string_view output,
                                           const StageFacts& facts) {
  if (receipt.usage.pids_limit_hit.value_or(false)) {
    return Problem{Reason::kResourceExhausted,
                   "it failed after reaching the process limit; raise that with --pids", "pids"};
  }
  if (filled_disk(output, facts.free_bytes)) {
    return Problem{Reason::kResourceExhausted, "it failed on a full disk; free some of /var/tmp",
                   "disk"};
  }
  if (facts.lacks_folder && facts.empty_submodule.empty() && shows_any(output, {"cd: "})) {
    return Problem{Reason::kConfigError, concat("its dir, ", quote(stage.dir),
                                                ", does not exist; correct it in cordon.json")};
  }
  if (!facts.empty_submodule.empty()) {
    return Problem{Reason::kDependenciesMissing,
                   concat("it failed while the submodule ", quote(facts.empty_submodule),
                          " is empty; run git submodule update --init, and verify without --rev")};
  }
  const bool not_found =
      stage.patterns.is_detected && exit_status(receipt.outcome) == kCommandNotFound;
  if (!result.is_setup && !not_found && !shows_any(output, stage.patterns.missing))
    return std::nullopt;
  return Problem{
      Reason::kDependenciesMissing,
      concat("what the project needs is not installed; install it, or let setup fetch it "
             "with --setup-allow ",
             wanted_host(receipt))};
}

}  // namespace

Judgement judge(const Stage& stage, const StageResult& result, const Receipt& receipt,
                const StageFacts& facts) {
  const auto ended = [&](Status status, Problem problem) {
    problem.detail = concat("stage ", quote(stage.name), ": ", problem.detail);
    return Judgement{status, std::move(problem)};
  };
  if (auto problem = interruption(receipt, facts)) return ended(Status::kNotRun, *problem);

  const int status = exit_status(receipt.outcome);
  const OutputPatterns& patterns = stage.patterns;
  const std::string output =
      status == 0 && !patterns.runs_tests ? "" : plain_text(result.out + result.err);
  if ((status == 0 || status == patterns.no_tests_status) && result.dropped_bytes == 0 &&
      shows_any(output, status == 0 ? patterns.no_tests : patterns.no_tests_error) &&
      !shows_any(output, patterns.some_tests)) {
    return {Status::kSkipped};
  }
  if (status == 0) {
    const bool silent = result.out.empty() && result.err.empty();
    return {silent && facts.lists_are_empty ? Status::kSkipped : Status::kPass};
  }
  if (auto problem = environment_problem(stage, result, receipt, output, facts)) {
    return ended(Status::kNotRun, *problem);
  }
  const bool exited = std::holds_alternative<Exited>(receipt.outcome);
  return ended(Status::kFail,
               {Reason::kStageFailed, exited ? concat("it exited with status ", status)
                                             : concat("it died of signal ", status - 128)});
}

}  // namespace cordon::verify
