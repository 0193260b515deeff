#include "verify/report/progress.hpp"

#include "base/file.hpp"
#include "base/units.hpp"
#include "verify/report/output.hpp"

namespace cordon::verify {
namespace {

std::string label(const StageResult& stage) {
  return concat("[", stage.is_base ? "base " : stage.pristine ? "pristine " : "", stage.name, "]");
}

std::string without_commands(std::string_view text) {
  std::string line;
  for (const char byte : text) {
    // Azure Pipelines and GitHub obey "##vso[" and "##[" anywhere in a line.
    if (byte == '[' && (line.ends_with("##") || line.ends_with("##vso"))) line += ' ';
    line += byte == '\t' ? std::string(4, ' ') : std::string(1, byte);
  }
  return line;
}

void show_last_lines(std::string_view output) {
  constexpr size_t kLines = 40;
  constexpr size_t kLongestLine = 500;
  const std::string text = plain_text(output);
  const auto lines = split(text, '\n');
  for (size_t i = lines.size() - std::min(lines.size(), kLines); i < lines.size(); ++i) {
    say("  | " + without_commands(lines[i].substr(0, kLongestLine)));
  }
}

void show_failures(const StageResult& stage, const TestResults& tests) {
  constexpr size_t kMostShown = 10;
  size_t count = 0;
  for (const TestCase& test : tests.cases) {
    if (test.status != TestStatus::kFailed || ++count > kMostShown) continue;
    say(concat(label(stage), " failed: ", without_commands(test.name)));
    show_last_lines(test.message);
  }
  if (count > kMostShown) say(concat(label(stage), " and ", count - kMostShown, " more"));
}

void show_comparison(const TestComparison& comparison) {
  const auto show = [](const char* title, const Strings& names) {
    if (!names.empty()) say(concat(title, ": ", without_commands(some_of(names))));
  };
  show("newly failing", comparison.newly_failing);
  show("already failing on the base", comparison.already_failing);
  show("fixed", comparison.fixed);
  show("missing", comparison.missing);
  show("newly skipped", comparison.newly_skipped);
}

// Returns what a pass does not cover.
std::string caveats(const VerifyReport& report) {
  uint64_t skipped = 0;
  Strings advisory;
  for (const StageResult& stage : report.stages) {
    if (stage.pristine || stage.is_base) continue;
    if (stage.advisory && stage.receipt && stage.status != Status::kPass &&
        stage.status != Status::kSkipped) {
      advisory.push_back(stage.name);
    }
    if (stage.tests && !stage.advisory) skipped += stage.tests->counts().skipped;
  }
  Strings parts;
  if (skipped > 0) parts.push_back(concat(skipped, skipped == 1 ? " test" : " tests", " skipped"));
  if (!advisory.empty()) parts.push_back("advisory, and not passed: " + some_of(advisory));
  return parts.empty() ? "" : concat(" (", join(parts, "; "), ")");
}

}  // namespace

void show_choice(const VerifyReport& report, const Checks& checks) {
  if (report.checks_source == "operator") return;
  Strings names;
  for (const auto* list : {&checks.setup, &checks.stages}) {
    for (const Stage& stage : *list) names.push_back(stage.name);
  }
  say(concat(checks.detected.empty() ? "cordon.json" : "detected " + join(checks.detected, ", "),
             report.base ? " in " + report.base->substr(0, 12) : "", ": ", join(names, ", ")));
}

void show_start(const StageResult& stage) {
  constexpr size_t kLongest = 100;
  const std::string line = stage.run.substr(0, std::min(stage.run.find('\n'), kLongest));
  say(concat(label(stage), " ", line, line.size() < stage.run.size() ? " ..." : ""));
}

void show_network_notices(const StageResult& stage, std::set<std::string>& shown) {
  if (!stage.receipt || !stage.receipt->network) return;
  for (std::string notice : stage.receipt->network->notices) {
    const size_t option = notice.find(" --allow");
    if (stage.is_setup && option != std::string::npos) notice.insert(option + 3, "setup-");
    if (shown.insert(notice).second) say(notice);
  }
}

void show_retry(const StageResult& stage, uint64_t retries) {
  say(concat(label(stage), " failed; retry ", stage.attempts, " of ", retries));
}

void show_end(const StageResult& stage, const std::string& remark) {
  if (stage.cached) return say(label(stage) + " from the cache");
  if (!stage.is_base && (stage.status == Status::kFail || stage.status == Status::kNotRun)) {
    show_last_lines(stage.out);
    show_last_lines(stage.err);
    if (stage.tests) show_failures(stage, *stage.tests);
  }
  std::string tests;
  if (stage.tests) {
    tests = concat(": ", describe(stage.tests->counts()),
                   stage.tests->is_complete ? "" : ", in a report that was not finished");
  }
  std::string time;
  if (stage.receipt && stage.receipt->usage.wall_ms)
    time = concat(" in ", format_millis(*stage.receipt->usage.wall_ms), "s");
  say(concat(label(stage), " ", name_of(stage.status), time, tests,
             stage.advisory ? " (advisory)" : "", remark.empty() ? "" : ": ",
             without_commands(remark)));
}

void show_verdict(const VerifyReport& report) {
  if (report.artifacts.omitted > 0) {
    say(concat(report.artifacts.omitted,
               " artifacts were left out: only regular files are kept, up to 200 and 50 MiB"));
  }
  if (report.comparison) show_comparison(*report.comparison);
  const auto& problem = report.problem;
  // A detail's further lines are a service's output.
  const std::string detail = problem ? problem->detail : "";
  const size_t end = std::min(detail.find('\n'), detail.size());
  say(concat("verdict: ", name_of(verdict_of(report)),
             problem ? concat(" (", name_of(problem->reason),
                              "): ", without_commands(detail.substr(0, end)))
                     : caveats(report)));
  show_last_lines(detail.substr(end));
}

}  // namespace cordon::verify
