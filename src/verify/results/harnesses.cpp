// What the runners print for which a test is a whole program. Every version prints these lines,
// while an older one would refuse the option that asks for a report.

#include <utility>

#include "verify/results/output_reader.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

// Removes the " 3/12 " that starts a line of CTest or Meson.
bool skip_progress(std::string_view& line) {
  std::string_view rest = line.substr(indent_of(line));
  if (!skip_number(rest) || !skip(rest, "/") || !skip_number(rest) || !skip(rest, " "))
    return false;
  line = rest;
  return true;
}

class CtestReader : public OutputReader {
 public:
  using OutputReader::OutputReader;
  bool reads_stderr() const override { return true; }

  void read(std::string_view line) override {
    std::string_view rest = line;
    skip_progress(rest);
    rest.remove_prefix(indent_of(rest));
    if (rest.starts_with("Test ") && rest.ends_with(" sec") && has(before(rest, ": "), " #")) {
      read_test(after(rest, ": "));
    } else if (line.starts_with("No tests were found!!!") ||
               line.starts_with("No test configuration file found!") ||
               (skip_number(rest) && rest.starts_with("% tests passed"))) {
      sum_up({});
    } else if (rest.starts_with("Start ")) {
      list.turn_away();
    } else {
      list.explain(line);
    }
  }

 private:
  // As in "name ......***Failed    0.01 sec". A test that CTest repeats has its last result.
  void read_test(std::string_view text) {
    const size_t end = std::min(text.rfind("***"), text.rfind("   Passed "));
    if (end == kNotFound) return;
    const std::string_view result = text.substr(end);
    const std::string_view name = before_last(text.substr(0, end), " .");
    begin();
    const bool is_skipped = has(result, "Skipped") || has(result, "(Disabled)");
    list.set(trim(name),
             result.starts_with("   Passed") ? TestStatus::kPassed
             : is_skipped                    ? TestStatus::kSkipped
                                             : TestStatus::kFailed,
             before(trim(name), "/"));
  }
};

class MesonReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    if (line == "No tests defined." || line == "No suitable tests defined.") return sum_up({});
    if (is_running && line.starts_with("Ok:  ")) return sum_up({});
    if (line == "Summary of Failures:") is_repeating_ = true;
    if (is_repeating_ && is_running) return;
    is_repeating_ = false;
    if (skip_progress(line)) return read_test(line);
    if (!line.starts_with(">>> ") && !line.starts_with("\u2015")) list.explain(line);
  }

 private:
  // As in "project:suite / name    FAIL    0.01s   exit status 1".
  void read_test(std::string_view text) {
    static constexpr std::pair<std::string_view, TestStatus> kWords[] = {
        {" OK ", TestStatus::kPassed},       {" SKIP ", TestStatus::kSkipped},
        {" IGNORED ", TestStatus::kSkipped}, {" EXPECTEDFAIL ", TestStatus::kSkipped},
        {" FAIL ", TestStatus::kFailed},     {" UNEXPECTEDPASS ", TestStatus::kFailed},
        {" ERROR ", TestStatus::kFailed},    {" TIMEOUT ", TestStatus::kFailed},
        {" INTERRUPT ", TestStatus::kFailed}};
    std::optional<std::pair<size_t, TestStatus>> last;
    for (const auto& [word, status] : kWords) {
      const size_t at = text.rfind(word);
      if (at == kNotFound || (last && at < last->first)) continue;
      std::string_view time = trim(text.substr(at + word.size()));
      if (skip_number(time) && skip(time, ".") && skip_number(time) && skip(time, "s"))
        last = {at, status};
    }
    if (!last) return;
    begin();
    list.add(trim(text.substr(0, last->first)), last->second);
  }

  bool is_repeating_ = false;
};

class AutomakeReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    // The logs of the failures, which repeat the results, may come before the summary.
    if (line.starts_with(".. contents:: ")) is_in_log_ = true;
    if (is_summary(line)) {
      list.append(std::move(tests_));
      sum_up({});
      if (line.starts_with("Testsuite summary")) is_in_log_ = false;
      return;
    }
    if (is_in_log_) return;
    const auto add = [&](TestStatus status) {
      // A test that speaks TAP has a line for each of its points: "PASS: a.test 1 - name".
      const std::string_view file = before(line, " ");
      const std::string_view point = before(after(line, " - "), " # ");
      tests_.add(point.empty() ? std::string(file) : concat(file, " > ", point), status, file,
                 file);
    };
    if (skip(line, "PASS: ")) return add(TestStatus::kPassed);
    if (skip(line, "SKIP: ") || skip(line, "XFAIL: ")) return add(TestStatus::kSkipped);
    if (skip(line, "FAIL: ") || skip(line, "XPASS: ") || skip(line, "ERROR: "))
      add(TestStatus::kFailed);
  }

 private:
  // The second kind is the serial harness's, which draws a line of "=" above it.
  bool is_summary(std::string_view line) {
    const bool follows_rule = std::exchange(is_rule_, line.starts_with("====="));
    if (line.starts_with("Testsuite summary for ")) return true;
    skip(line, "All ");
    return follows_rule && !tests_.cases().empty() && skip_number(line) && has(line, " test") &&
           (has(line, " passed") || has(line, " failed") || has(line, " behave"));
  }

  CaseList tests_{allowance};
  bool is_in_log_ = false, is_rule_ = false;
};

// It counts assertions, and names only the files that failed.
class ProveReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    if (line.starts_with("Files=") && has(line, ", Tests=")) {
      sum_up(out_of(number_after(line, "Tests="), std::exchange(failed_, 0), 0));
      list.results().names_every_test = false;
    } else if (has(line, " (Wstat: ") &&
               (number_after(line, "Failed:") > 0 || number_after(line, "Wstat:") > 0)) {
      const std::string_view file = trim(before(line, " (Wstat: "));
      failed_ += number_after(line, "Failed:");
      list.add(file, TestStatus::kFailed, "", file);
    } else if (line.starts_with("  ")) {
      list.explain(line);
    }
  }

 private:
  uint64_t failed_ = 0;
};

}  // namespace

std::unique_ptr<OutputReader> ctest_reader(Allowance& allowance) {
  return std::make_unique<CtestReader>(allowance);
}

std::unique_ptr<OutputReader> meson_reader(Allowance& allowance) {
  return std::make_unique<MesonReader>(allowance);
}

std::unique_ptr<OutputReader> automake_reader(Allowance& allowance) {
  return std::make_unique<AutomakeReader>(allowance);
}

std::unique_ptr<OutputReader> prove_reader(Allowance& allowance) {
  return std::make_unique<ProveReader>(allowance);
}

}  // namespace cordon::verify
