#include "verify/judge.hpp"

#include "base/units.hpp"
#include "verify/report/output.hpp"

namespace cordon::verify {
namespace {

constexpr int kNotFound = 127;

bool shows_any(std::string_view output, const Strings& signs) {
  return std::any_of(signs.begin(), signs.end(),
                     [&](const auto& sign) { return output.find(sign) != std::string_view::npos; });
}

// A tool that meets a full disk often removes what it was writing, which frees some of it again.
bool filled_disk(std::string_view output, uint64_t free_bytes) {
  constexpr uint64_t kFull = uint64_t{1} << 20;
  constexpr uint64_t kNearlyFull = uint64_t{1} << 30;
  return free_bytes < kFull ||
         (free_bytes < kNearlyFull && shows_any(output, {"o space left on device"}));
}

// Where the command did not get to give its answer.
std::optional<Finding> interruption(const Receipt& receipt, const Circumstances& circumstances) {
  const Outcome& outcome = receipt.outcome;
  const std::string said = describe_outcome(receipt);
  if (const auto* exhausted = std::get_if<ResourceExhausted>(&outcome)) {
    return Finding{Reason::kResourceExhausted, said, exhausted->resource};
  }
  if (std::holds_alternative<TimedOut>(outcome)) {
    if (circumstances.out_of_budget) {
      return Finding{Reason::kTimedOut, "the time for all stages ran out; raise it with --timeout"};
    }
    if (!receipt.enforced.limits.timeout) return Finding{Reason::kTimedOut, said};
    return Finding{
        Reason::kTimedOut,
        concat("it timed out after ", format_duration(receipt.enforced.limits.timeout.value_or(0)),
               "; raise that with --stage-timeout, or with the stage's own timeout")};
  }
  if (std::holds_alternative<Cancelled>(outcome) || receipt.asked_to_end != 0 ||
      receipt.interrupted) {
    return Finding{Reason::kCancelled, "it was cancelled by a signal"};
  }
  if (std::holds_alternative<Refused>(outcome)) return Finding{Reason::kBackendUnavailable, said};
  if (std::holds_alternative<BackendFailed>(outcome)) return Finding{Reason::kBackendFailed, said};
  if (std::holds_alternative<NotStarted>(outcome)) return Finding{Reason::kConfigError, said};
  if (receipt.network && !receipt.network->complete) {
    return Finding{Reason::kEgressLogIncomplete, "not every connection could be logged"};
  }
  return std::nullopt;
}

std::string wanted_host(const Receipt& receipt) {
  const NetworkLog log = receipt.network.value_or(NetworkLog());
  const Strings& hosts = log.denied.empty() ? log.unresolved : log.denied;
  return hosts.empty() ? "HOST" : shell_quote(hosts.front());
}

// Where its "no" may be the envelope's or the machine's doing.
std::optional<Finding> excuse(const Stage& stage, const StageResult& result, const Receipt& receipt,
                              std::string_view output, const Circumstances& circumstances) {
  if (receipt.usage.pids_limit_hit.value_or(false)) {
    return Finding{Reason::kResourceExhausted,
                   "it failed after reaching the process limit; raise that with --pids", "pids"};
  }
  if (filled_disk(output, circumstances.free_bytes)) {
    return Finding{Reason::kResourceExhausted, "it failed on a full disk; free some of /var/tmp",
                   "disk"};
  }
  if (circumstances.lacks_folder && circumstances.empty_submodule.empty() &&
      shows_any(output, {"cd: "})) {
    return Finding{Reason::kConfigError, concat("its dir, ", quote(stage.dir),
                                                ", does not exist; correct it in cordon.json")};
  }
  if (!circumstances.empty_submodule.empty()) {
    return Finding{Reason::kDependenciesMissing,
                   concat("it failed while the submodule ", quote(circumstances.empty_submodule),
                          " is empty; run git submodule update --init, and verify without --rev")};
  }
  const bool not_found = stage.signs.is_detected && exit_status(receipt.outcome) == kNotFound;
  if (!result.is_setup && !not_found && !shows_any(output, stage.signs.missing))
    return std::nullopt;
  return Finding{
      Reason::kDependenciesMissing,
      concat("what the project needs is not installed; install it, or let setup fetch it "
             "with --setup-allow ",
             wanted_host(receipt))};
}

}  // namespace

Judgement judge(const Stage& stage, const StageResult& result, const Receipt& receipt,
                const Circumstances& circumstances) {
  const auto ended = [&](Status status, Finding finding) {
    finding.detail = concat("stage ", quote(stage.name), ": ", finding.detail);
    return Judgement{status, std::move(finding)};
  };
  if (auto finding = interruption(receipt, circumstances)) return ended(Status::kNotRun, *finding);

  const int status = exit_status(receipt.outcome);
  const Signs& signs = stage.signs;
  const std::string output =
      status == 0 && !signs.runs_tests ? "" : plain_text(result.out + result.err);
  if ((status == 0 || status == signs.no_tests_status) && result.dropped_bytes == 0 &&
      shows_any(output, status == 0 ? signs.no_tests : signs.no_tests_error) &&
      !shows_any(output, signs.some_tests)) {
    return {Status::kSkipped};
  }
  if (status == 0) {
    const bool silent = result.out.empty() && result.err.empty();
    return {silent && circumstances.lists_are_empty ? Status::kSkipped : Status::kPass};
  }
  if (auto finding = excuse(stage, result, receipt, output, circumstances)) {
    return ended(Status::kNotRun, *finding);
  }
  const bool exited = std::holds_alternative<Exited>(receipt.outcome);
  return ended(Status::kFail,
               {Reason::kStageFailed, exited ? concat("it exited with status ", status)
                                             : concat("it died of signal ", status - 128)});
}

}  // namespace cordon::verify
