#include "verify/report/report.hpp"

#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "policy/write.hpp"

namespace cordon::verify {
namespace {

Json or_null(const std::optional<std::string>& text) { return text ? Json(*text) : Json(); }

// A runner that left before it reported any test has no results to show.
bool has_results(const StageResult& stage) {
  return stage.tests && (stage.tests->is_complete || stage.tests->counts().total() > 0);
}

Json tests_json(const TestResults& tests) {
  const TestCounts counts = tests.counts();
  return {{"passed", counts.passed},
          {"failed", counts.failed},
          {"skipped", counts.skipped},
          {"failures", tests.failures()}};
}

Json failure_details_json(const StageResult& stage) {
  Json list = Json::array();
  if (!stage.tests) return list;
  for (const TestCase& test : stage.tests->cases) {
    if (test.status != TestStatus::kFailed) continue;
    list.push_back({{"name", test.name},
                    {"file", test.file.empty() ? Json() : Json(test.file)},
                    {"message", test.message}});
  }
  return list;
}

Json comparison_json(const TestComparison& comparison) {
  return {{"newly_failing", comparison.newly_failing},
          {"already_failing", comparison.already_failing},
          {"fixed", comparison.fixed},
          {"missing", comparison.missing},
          {"newly_skipped", comparison.newly_skipped}};
}

Json assurance_json(const VerifyReport& report) {
  std::set<std::string> certain, uncertain;
  for (const StageResult& stage : report.stages) {
    if (stage.is_setup || stage.advisory || !stage.receipt) continue;
    (stage.tests && !stage.tests->is_guessed ? certain : uncertain).insert(stage.name);
  }
  Strings checked{"exit_status"}, unchecked;
  (certain.empty() ? unchecked : checked).emplace_back("test_reports");
  (report.base ? checked : unchecked).emplace_back("base_tests");
  (report.comparison ? checked : unchecked).emplace_back("comparison");
  unchecked.insert(unchecked.end(), {"forged_reports", "dependency_folders"});
  const std::string note = concat(
      certain.empty() ? "Only the suite's exit status is trusted. "
                      : "The suite's exit status is trusted, and so are the reports of its test "
                        "runners, which had to be finished and free of failures. ",
      report.comparison ? "The results were compared with the base's own. "
                        : "The results were not compared with a base's, so a test that was removed "
                          "or skipped may go unnoticed. ",
      "Code under test runs in the suite's process and can lie from there, and folders of "
      "installed dependencies are used as they are found.");
  return {{"trusted", "suite_exit_status"},
          {"note", note},
          {"checked", checked},
          {"not_checked", unchecked},
          {"exit_status_only", uncertain},
          {"dependency_folders", report.dependency_folders}};
}

Json stage_json(const StageResult& stage) {
  Json object;
  object["name"] = stage.name;
  object["run"] = stage.run;
  object["setup"] = stage.is_setup;
  object["tree"] = stage.pristine ? "pristine" : "visible";
  object["status"] = name_of(stage.status);
  object["advisory"] = stage.advisory;
  object["cached"] = stage.cached;
  object["attempts"] = stage.attempts;
  object["tests"] = has_results(stage) ? tests_json(*stage.tests) : Json();
  object["failure_details"] = failure_details_json(stage);
  object["flaky_tests"] = stage.flaky_tests;
  object["outcome"] = stage.receipt ? to_json(stage.receipt->outcome) : Json();
  object["usage"] = stage.receipt ? to_json(stage.receipt->usage) : Json();
  object["stdout"] = stage.out;
  object["stderr"] = stage.err;
  object["dropped_bytes"] = stage.dropped_bytes;
  return object;
}

Json network_json(const VerifyReport& report) {
  std::optional<NetworkLog> all;
  std::vector<Receipt> receipts = report.unlisted_receipts;
  for (const StageResult& stage : report.stages) {
    if (stage.receipt) receipts.push_back(*stage.receipt);
  }
  for (const Receipt& receipt : receipts) {
    if (!receipt.network) continue;
    const NetworkLog& log = *receipt.network;
    if (!all) all.emplace();
    for (const auto& [key, count] : log.requests) all->requests[key] += count;
    all->complete = all->complete && log.complete;
    for (const auto list : {&NetworkLog::reached, &NetworkLog::denied, &NetworkLog::unresolved}) {
      Strings& into = (*all).*list;
      std::set<std::string> names(into.begin(), into.end());
      names.insert((log.*list).begin(), (log.*list).end());
      into.assign(names.begin(), names.end());
    }
  }
  return all ? to_json(*all) : Json();
}

Json artifacts_json(const Artifacts& artifacts) {
  Json files = Json::array();
  for (const auto& [path, bytes, digest] : artifacts.files) {
    files.push_back({{"path", path}, {"bytes", bytes}, {"digest", digest}});
  }
  return {{"files", files}, {"omitted", artifacts.omitted}, {"truncated", artifacts.omitted > 0}};
}

Json identity_json(const VerifyReport& report) {
  if (report.dimensions.empty()) return {};
  Json object;
  const Json& dimensions = object["dimensions"] = report.dimensions;
  object["algorithm"] = "sha256";
  // For an object of strings with ASCII keys, compact JSON is the canonical form of RFC 8785.
  object["digest"] = digest_text("cordon-identity-1\n" + json_text(dimensions));
  return object;
}

}  // namespace

std::string some_of(const Strings& names) {
  constexpr size_t kMostNamed = 5;
  Strings shown;
  for (size_t i = 0; i < std::min(names.size(), kMostNamed); ++i) shown.push_back(quote(names[i]));
  if (names.size() > kMostNamed)
    shown.push_back(concat("and ", names.size() - kMostNamed, " more"));
  return join(shown, ", ");
}

std::string describe(const TestCounts& counts) {
  Strings parts;
  if (counts.failed > 0) parts.push_back(concat(counts.failed, " failed"));
  if (counts.passed > 0) parts.push_back(concat(counts.passed, " passed"));
  if (counts.skipped > 0) parts.push_back(concat(counts.skipped, " skipped"));
  return parts.empty() ? "no tests" : join(parts, ", ");
}

std::string_view name_of(Reason reason) {
  constexpr std::array<std::string_view, 18> kNames{"stage_failed",
                                                    "masked_failure",
                                                    "resource_exhausted",
                                                    "timed_out",
                                                    "cancelled",
                                                    "backend_unavailable",
                                                    "backend_failed",
                                                    "config_error",
                                                    "nothing_to_run",
                                                    "nothing_changed",
                                                    "dependencies_missing",
                                                    "missing_credential",
                                                    "environment_unattestable",
                                                    "services_unavailable",
                                                    "cleanup_failed",
                                                    "suite_incomplete",
                                                    "flaky",
                                                    "egress_log_incomplete"};
  return kNames.at(static_cast<size_t>(reason));
}

std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 4> kNames{"pass", "fail", "skipped", "not_run"};
  return kNames.at(static_cast<size_t>(status));
}

bool ended_against_its_report(const VerifyReport& report) {
  return std::ranges::any_of(report.stages, [](const StageResult& stage) {
    return stage.tests && !stage.tests->is_guessed && !stage.advisory && stage.receipt &&
           exit_status(stage.receipt->outcome) == 0 &&
           (!stage.tests->is_complete || stage.tests->counts().failed > 0);
  });
}

Status verdict_of(const VerifyReport& report) {
  if (!report.problem) return Status::kPass;
  return report.problem->reason <= Reason::kMaskedFailure ? Status::kFail : Status::kNotRun;
}

int exit_status(const VerifyReport& report) {
  const Status verdict = verdict_of(report);
  return verdict == Status::kPass ? 0 : verdict == Status::kFail ? 1 : 2;
}

std::string report_json(const VerifyReport& report) {
  const auto& problem = report.problem;
  Json object;
  object["version"] = 1;
  object["verdict"] = name_of(verdict_of(report));
  object["reason"] = problem ? Json(name_of(problem->reason)) : Json();
  object["detail"] = problem ? Json(problem->detail) : Json();
  object["resource"] = problem && !problem->resource.empty() ? Json(problem->resource) : Json();
  object["stages"] = Json::array();
  object["backend"] = object["enforced"] = Json();
  for (const StageResult& stage : report.stages) {
    object["stages"].push_back(stage_json(stage));
    if (!stage.receipt || stage.receipt->backend.empty()) continue;
    object["backend"] = stage.receipt->backend;
    object["enforced"] = to_json(stage.receipt->enforced);
  }
  object["checks_source"] = or_null(report.checks_source);
  object["detected"] = report.detected;
  object["commits"]["head"] = or_null(report.head);
  object["commits"]["rev"] = or_null(report.rev);
  object["commits"]["base"] = or_null(report.base);
  object["restored_tests"] = report.restored_tests;
  object["accepted_tests"] = report.accepted_tests;
  object["output_withheld"] = report.output_withheld;
  object["network"] = network_json(report);
  object["artifacts"] = artifacts_json(report.artifacts);
  object["comparison"] = report.comparison ? comparison_json(*report.comparison) : Json();
  object["cache"] = {{"setup", report.cache.setup},
                     {"build", report.cache.build},
                     {"base_results", report.cache.base_results}};
  object["oracle_assurance"] = assurance_json(report);
  object["identity"] = identity_json(report);
  return inert_json(json_text(object, true));
}

}  // namespace cordon::verify
