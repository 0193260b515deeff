#include "verify/report/progress.hpp"

#include "base/file.hpp"
#include "base/units.hpp"
#include "verify/report/output.hpp"

namespace cordon::verify {
namespace {

std::string label(const StageResult& stage) {
  return concat("[", stage.pristine ? "pristine " : "", stage.name, "]");
}

void show_last_lines(std::string_view output) {
  constexpr size_t kLines = 40;
  constexpr size_t kLongestLine = 500;
  const std::string text = plain_text(output);
  const auto lines = split(text, '\n');
  for (size_t i = lines.size() - std::min(lines.size(), kLines); i < lines.size(); ++i) {
    std::string line;
    for (const char byte : lines[i].substr(0, kLongestLine)) {
      // Azure Pipelines and GitHub obey "##vso[" and "##[" anywhere in a line.
      if (byte == '[' && (line.ends_with("##") || line.ends_with("##vso"))) line += ' ';
      line += byte == '\t' ? std::string(4, ' ') : std::string(1, byte);
    }
    say("  | " + line);
  }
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

void show_end(const StageResult& stage) {
  if (stage.status == Status::kFail || stage.status == Status::kNotRun) {
    show_last_lines(stage.out);
    show_last_lines(stage.err);
  }
  const auto ms = stage.receipt ? stage.receipt->usage.wall_ms : std::nullopt;
  say(concat(label(stage), " ", name_of(stage.status),
             ms ? concat(" in ", format_millis(*ms), "s") : ""));
}

void show_verdict(const VerifyReport& report) {
  if (report.artifacts.omitted > 0) {
    say(concat(report.artifacts.omitted,
               " artifacts were left out: only regular files are kept, up to 200 and 50 MiB"));
  }
  const auto& problem = report.problem;
  // A detail's further lines are a service's output.
  const std::string detail = problem ? problem->detail : "";
  const size_t end = std::min(detail.find('\n'), detail.size());
  say(concat("verdict: ", name_of(verdict_of(report)),
             problem ? concat(" (", name_of(problem->reason), "): ", detail.substr(0, end)) : ""));
  show_last_lines(detail.substr(end));
}

}  // namespace cordon::verify
