#include "base/units.hpp"
#include "verify/report/output.hpp"
#include "verify/report/report.hpp"

namespace cordon::verify {
namespace {

std::string xml(std::string_view raw) {
  const std::string text = plain_text(raw);
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = std::string_view(text).substr(i);
    if (rest.starts_with("\xef\xbf\xbe") || rest.starts_with("\xef\xbf\xbf")) {
      i += 2;  // XML has no way to write these two
    } else if (contains(std::string_view("<>&\""), text[i])) {
      escaped += concat("&#", int{text[i]}, ";");
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

class TestCases {
 public:
  // `problem` is "failure", "error", "skipped" or empty.
  void add(const StageResult& stage, const std::string& problem, std::string_view type,
           std::string_view message) {
    const uint64_t ms = stage.receipt ? stage.receipt->usage.wall_ms.value_or(0) : 0;
    ++counts_[problem];
    ++total_;
    ms_ += ms;
    body_ += concat("    <testcase classname=\"cordon.", stage.pristine ? "pristine" : "visible",
                    "\" name=\"", xml(stage.name), "\" time=\"", format_millis(ms), "\">\n");
    if (!problem.empty()) {
      body_ += concat("      <", problem, type.empty() ? "" : concat(" type=\"", type, "\""),
                      " message=\"", xml(message), "\"/>\n");
    }
    body_ += concat("      <system-out>", xml(stage.out), "</system-out>\n      <system-err>",
                    xml(stage.err), "</system-err>\n    </testcase>\n");
  }

  // Each test of a stage is a case too. A failure that does not decide the verdict is not red.
  void add_tests(const StageResult& stage, const TestResults& tests, bool decides) {
    for (const TestCase& test : tests.cases) {
      const bool is_red = test.status == TestStatus::kFailed && decides;
      const char* problem = is_red                               ? "failure"
                            : test.status == TestStatus::kPassed ? ""
                                                                 : "skipped";
      ++counts_[problem];
      ++total_;
      body_ +=
          concat("    <testcase classname=\"cordon.", stage.pristine ? "pristine." : "visible.",
                 xml(stage.name), "\" name=\"", xml(test.name), "\"",
                 test.file.empty() ? "" : concat(" file=\"", xml(test.file), "\""));
      body_ += test.status == TestStatus::kPassed
                   ? "/>\n"
                   : concat("><", problem, " message=\"",
                            xml(test.message.substr(0, test.message.find('\n'))), "\">",
                            xml(test.message), "</", problem, "></testcase>\n");
    }
  }

  std::string document() {
    const std::string counts =
        concat(" name=\"cordon verify\" tests=\"", total_, "\" failures=\"", counts_["failure"],
               "\" errors=\"", counts_["error"], "\" time=\"", format_millis(ms_), "\"");
    return concat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites", counts,
                  ">\n  <testsuite", counts, " skipped=\"", counts_["skipped"], "\">\n", body_,
                  "  </testsuite>\n</testsuites>\n");
  }

 private:
  std::map<std::string, size_t> counts_;
  size_t total_ = 0;
  uint64_t ms_ = 0;
  std::string body_;
};

}  // namespace

std::string report_junit(const VerifyReport& report) {
  TestCases cases;
  bool untold = report.problem.has_value();
  const auto tell = [&](const StageResult& stage) {
    if (!report.problem) return;
    cases.add(stage, verdict_of(report) == Status::kFail ? "failure" : "error",
              name_of(report.problem->reason), report.problem->detail);
    untold = false;
  };
  for (const StageResult& stage : report.stages) {
    if (stage.status == Status::kPass) {
      cases.add(stage, "", "", "");
    } else if (stage.status == Status::kSkipped || !stage.receipt) {
      cases.add(stage, "skipped", "", stage.receipt ? "it had nothing to check" : "it was not run");
    } else if (stage.advisory) {
      cases.add(stage, "skipped", "", "it did not pass, but is advisory");
    } else {
      tell(stage);
    }
    const bool decides = report.problem && !stage.advisory && stage.status != Status::kPass;
    if (stage.tests) cases.add_tests(stage, *stage.tests, decides);
  }
  // A reader of JUnit must never see green where the verdict is not a pass.
  if (untold) tell({"verdict"});
  return cases.document();
}

}  // namespace cordon::verify
