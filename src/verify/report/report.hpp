#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "policy/receipt.hpp"
#include "verify/results/results.hpp"

namespace cordon::verify {

// Says why the verdict is not `pass`. The first two are a `fail`, and the rest `not_run`.
enum class Reason {
  kStageFailed,
  kMaskedFailure,
  kResourceExhausted,
  kTimedOut,
  kCancelled,
  kBackendUnavailable,
  kBackendFailed,
  kConfigError,
  kNothingToRun,
  kNothingChanged,
  kDependenciesMissing,
  kMissingCredential,
  kEnvironmentUnattestable,
  kServicesUnavailable,
  kCleanupFailed,
  kSuiteIncomplete,
  kFlaky,
  kEgressLogIncomplete,
};

struct Problem {
  Reason reason;
  std::string detail;
  std::string resource;  // with kResourceExhausted
};

// Ends a verification early, with this finding.
class VerifyError : public std::runtime_error {
 public:
  VerifyError(Reason why, const std::string& detail) : std::runtime_error(detail), reason(why) {}
  Reason reason;
};

enum class Status { kPass, kFail, kSkipped, kNotRun };

struct StageResult {
  std::string name, run;
  bool is_setup = false;
  bool pristine = false;
  Status status = Status::kNotRun;
  std::optional<Receipt> receipt;  // unset if an earlier stage ended the run
  std::string out, err;
  uint64_t dropped_bytes = 0;
  std::optional<TestResults> tests;  // unset where the runner's results cannot be read
  bool cached = false;               // it did not run, since the cache had what it makes
  bool advisory = false;
  bool is_base = false;
  uint64_t attempts = 0;  // the rest describes the first
  Strings flaky_tests;    // they failed in one attempt and passed in another
};

// Names the tests whose results differ from those on the base itself, or fail on both.
struct TestComparison {
  Strings newly_failing, already_failing, fixed, missing, newly_skipped;
};

// Says what came from the cache.
struct CacheUse {
  bool setup = false, build = false, base_results = false;
};

struct Artifacts {
  struct File {
    std::string path;
    uint64_t bytes;
    std::string digest;
  };
  std::vector<File> files;
  uint64_t omitted = 0;  // past a limit, or no regular file
};

struct VerifyReport {
  std::optional<Problem> problem;  // unset for a pass
  std::vector<StageResult> stages;
  std::optional<std::string> checks_source;
  Strings detected;
  std::optional<std::string> head, rev, base;  // commits
  Strings restored_tests, accepted_tests;
  std::vector<Receipt> unlisted_receipts;  // of the base's stages, and of those that were run again
  std::optional<TestComparison> comparison;
  CacheUse cache;
  Strings dependency_folders;
  bool output_withheld = false;
  Artifacts artifacts;
  std::map<std::string, std::string> dimensions;  // empty until all are established
};

// Returns the first few names, in quotes, and how many more there are.
std::string some_of(const Strings& names);
// Returns "1 failed, 2 passed", without the counts that are 0.
std::string describe(const TestCounts& counts);

std::string_view name_of(Reason reason);
std::string_view name_of(Status status);
// Tells whether the suite ended at a stage that exited with 0, against its runner's own report.
bool ended_against_its_report(const VerifyReport& report);
Status verdict_of(const VerifyReport& report);
int exit_status(const VerifyReport& report);

std::string report_json(const VerifyReport& report);
std::string report_junit(const VerifyReport& report);

}  // namespace cordon::verify
