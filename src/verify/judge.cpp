#include "verify/judge.hpp"

#include "base/units.hpp"
#include "verify/report/output.hpp"
#include "verify/results/output_reader.hpp"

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

// Returns the program that a shell, env, make or Cargo says it could not find, or else "".
std::string_view missing_program(std::string_view output) {
  using namespace lines;
  std::string_view name;
  for (const auto line : split(output, '\n')) {
    std::string_view found;
    if (line.ends_with(": not found") || line.ends_with(": command not found") ||
        (line.ends_with(": No such file or directory") &&
         (line.starts_with("make") || has(before(line, " "), "env:")))) {
      found = before_last(line, ": ");
      found.remove_prefix(found.rfind(' ') + 1);
    } else if (has(line, "no such command: `") || has(line, "no such subcommand: `")) {
      found = before(after(line, "`"), "`");
    }
    if (found.size() > 2 && found.starts_with('\'')) found = found.substr(1, found.size() - 2);
    if (found.size() > 6 && found.starts_with("\u2018")) found = found.substr(3, found.size() - 6);
    if (!found.empty()) name = found;
  }
  return name;
}

std::string what_is_missing(const Stage& stage, const Receipt& receipt, std::string_view output,
                            const StageFacts& facts) {
  if (facts.output_withheld) output = {};
  const NetworkLog log = receipt.network.value_or(NetworkLog());
  const Strings& hosts = log.denied.empty() ? log.unresolved : log.denied;
  if (const auto program = missing_program(output); !program.empty() && hosts.empty()) {
    return concat("the program ", quote(program),
                  " is not installed; install it, or put it on PATH");
  }
  std::string said = "what the project needs is not installed";
  for (const auto line : split(output, '\n')) {
    if (!line.starts_with("not installed: ") && !shows_any(line, stage.patterns.missing)) continue;
    said += concat(" (", quote(trim(line)), ")");
    break;
  }
  if (!log.wanted_rules.empty()) {
    return concat(said, "; install it, or let setup fetch it with --rule ",
                  shell_quote(log.wanted_rules.front()));
  }
  // A host that was denied has the same fix, whether or not setup could reach others.
  if (facts.setup_is_online && log.denied.empty()) {
    return concat(said, ", and setup ",
                  hosts.empty() ? "did not install it" : "could not reach " + quote(hosts.front()),
                  "; install it yourself");
  }
  if (!facts.setup_can_fetch) return said + "; install it";
  return concat(said, "; install it, or let setup fetch it with --setup-allow ",
                hosts.empty() ? "HOST" : shell_quote(hosts.front()));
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
  // A program such as ./app is the project's own to build.
  if (const auto program = missing_program(output);
      !result.is_setup && lines::has(program, "/") && !program.starts_with('/') &&
      !shows_any(program, {"node_modules/", "vendor/", "venv/"})) {
    return std::nullopt;
  }
  const bool not_found =
      stage.patterns.is_detected && exit_status(receipt.outcome) == kCommandNotFound;
  if (!result.is_setup && !not_found && !shows_any(output, stage.patterns.missing))
    return std::nullopt;
  return Problem{Reason::kDependenciesMissing, what_is_missing(stage, receipt, output, facts)};
}

// Returns "2 tests failed: 'a' (its first line), 'b'", or "" if none is known to have.
std::string failed_tests(const StageResult& result) {
  constexpr size_t kMostNamed = 5, kLongestLine = 160;
  if (!result.tests) return "";
  const uint64_t failed = result.tests->counts().failed;
  Strings named;
  for (const TestCase& test : result.tests->cases) {
    if (test.status != TestStatus::kFailed || named.size() == kMostNamed) continue;
    std::string line(lines::before(test.message, "\n"));
    // A line that ends in a colon only leads up to the next.
    if (line.ends_with(':'))
      line += concat(" ", lines::before(lines::after(test.message, "\n"), "\n"));
    line = printable(trim(line).substr(0, kLongestLine));
    named.push_back(concat(quote(test.name), line.empty() ? "" : concat(" (", line, ")")));
  }
  if (!named.empty() && failed > named.size())
    named.push_back(concat("and ", failed - named.size(), " more"));
  if (failed == 0) return "";
  return concat(failed, failed == 1 ? " test" : " tests", " failed", named.empty() ? "" : ": ",
                join(named, ", "));
}

// Only a detected stage may find that it has no tests: other commands answer for themselves.
bool ran_no_test(const Stage& stage, const StageResult& result, int status,
                 std::string_view output) {
  const OutputPatterns& patterns = stage.patterns;
  if (status != 0 && status != patterns.no_tests_status) return false;
  if (result.tests) {
    const TestCounts counts = result.tests->counts();
    if (counts.passed + counts.failed > 0) return false;
    if (patterns.runs_tests && result.tests->is_complete &&
        (status == 0 || (!result.tests->is_guessed && counts.skipped > 0))) {
      return true;
    }
  }
  return result.dropped_bytes == 0 &&
         shows_any(output, status == 0 ? patterns.no_tests : patterns.no_tests_error) &&
         !shows_any(output, patterns.some_tests);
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
  if (ran_no_test(stage, result, status, output)) return {Status::kSkipped};
  const std::string failed = failed_tests(result);
  if (status == 0 && result.tests && !result.tests->is_guessed) {
    if (!failed.empty()) {
      return ended(Status::kFail, {Reason::kStageFailed, "it exited with status 0, but " + failed});
    }
    if (!result.tests->is_complete) {
      return ended(Status::kNotRun,
                   {Reason::kSuiteIncomplete,
                    "the test runner exited with status 0 before it had finished its report; look "
                    "for code that ends the process"});
    }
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
               {Reason::kStageFailed, concat(exited ? concat("it exited with status ", status)
                                                    : concat("it died of signal ", status - 128),
                                             failed.empty() ? "" : "; ", failed)});
}

}  // namespace cordon::verify
