// What pytest and unittest print.

#include <utility>

#include "verify/results/output_reader.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

// It names only the failures.
class PytestReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    if (line.starts_with("=") && has(line, "= test session starts =")) {
      begin();
    } else if (line.starts_with("=") && has(line, "= short test summary info =")) {
      is_listing_ = true;
    } else if (line.starts_with("!") && has(line, "! _pytest.outcomes.Exit")) {
      list.results().is_complete = false;
    } else if (is_listing_ && (skip(line, "FAILED ") || skip(line, "ERROR "))) {
      // A parameter may have " - " in it.
      const bool has_parameters = has(before(line, " - "), "[");
      const size_t end = line.find(" - ", has_parameters ? line.find(']') : 0);
      const std::string_view name = line.substr(0, end);
      list.set(name, TestStatus::kFailed, before(name, "["), before(name, "::"));
      if (end != kNotFound) list.explain(line.substr(end + 3));
    } else {
      read_summary(line.starts_with("=") ? before_last(after(line, "= "), " =") : line);
    }
  }

 private:
  // As in "1 failed, 2 passed, 1 warning in 0.12s".
  void read_summary(std::string_view line) {
    std::string_view rest = line;
    if (!skip(rest, "no tests ran") && !(skip_number(rest) && skip(rest, " ") && is_count(rest)))
      return;
    rest = after(rest, " in ");
    if (!skip_number(rest) || !skip(rest, ".") || !skip_number(rest) || !skip(rest, "s")) return;
    is_listing_ = false;
    sum_up({number_before(line, " passed") + number_before(line, " xpassed"),
            number_before(line, " failed") + number_before(line, " error"),
            number_before(line, " skipped") + number_before(line, " xfailed")});
  }

  static bool is_count(std::string_view text) {
    return contains(
        split("passed failed skipped deselected xfailed xpassed warning warnings error errors",
              ' '),
        text.substr(0, text.find_first_of(" ,")));
  }

  bool is_listing_ = false;
};

// With -v it names every test. Tests print on the same stream, so a test's own line is trusted only
// for its name and for a skip: the failures are listed again at the end.
class UnittestReader : public OutputReader {
 public:
  using OutputReader::OutputReader;
  bool reads_stderr() const override { return true; }

  void read(std::string_view line) override {
    if (ran_ &&
        (line.starts_with("OK") || line.starts_with("FAILED (") || line.starts_with("NO T")))
      return read_summary(line);
    // A test may print such a rule too.
    if (std::exchange(follows_rule_, false) &&
        (line.starts_with("FAIL: ") || line.starts_with("ERROR: ") ||
         line.starts_with("UNEXPECTED ")))
      is_listing_ = true;
    if (std::string_view rest = line; skip(rest, "Ran ")) {
      const auto count = skip_number(rest);
      if (count && (skip(rest, " test in ") || skip(rest, " tests in "))) ran_ = count;
      tests_.turn_away();
    } else if (line.starts_with("======================================================")) {
      follows_rule_ = true;
    } else if (is_listing_) {
      read_listing(line);
    } else {
      read_progress(line);
    }
  }

 private:
  // Turns "test_a (pkg.Class)" or, since Python 3.11, "test_a (pkg.Class.test_a)" into the latter.
  static std::string name_in(std::string_view line) {
    const std::string_view method = before(line, " ");
    line.remove_prefix(method.size());
    if (!skip(line, " (") || !has(line, ")")) return "";
    const std::string_view owner = before(line, ")");
    const std::string_view rest = line.substr(owner.size() + 1);
    if (method.empty() || has(owner, " ") || !(rest.empty() || rest.starts_with(' '))) return "";
    if (owner.starts_with("unittest.loader.") || owner.empty()) return std::string(method);
    return owner.ends_with(concat(".", method)) ? std::string(owner) : concat(owner, ".", method);
  }

  void set(const std::string& name, TestStatus status) {
    std::string file(before_last(before_last(name, "."), "."));
    std::ranges::replace(file, '.', '/');
    tests_.set(name, status, "", file + ".py");
  }

  void read_progress(std::string_view line) {
    const bool has_dots = has(line, " ... ");
    // The first line of a test's docstring comes between its name and the dots.
    std::string name = std::exchange(described_, "");
    if (!has_dots && line.ends_with(')')) described_ = name_in(line);
    if (has_dots && name.empty()) name = name_in(line);
    if (has_dots && !name.empty()) {
      last_ = std::move(name);
      set(last_, TestStatus::kPassed);
    }
    if (last_.empty()) return;
    const std::string_view result = has_dots ? after(line, " ... ") : line;
    const bool is_skipped = (has(result, "skipped '") && result.ends_with('\'')) ||
                            (has(result, "skipped \"") && result.ends_with('"')) ||
                            result.ends_with("expected failure");
    // The line of a subtest is indented.
    if (is_skipped && !line.starts_with(' ')) set(last_, TestStatus::kSkipped);
    if (is_skipped || result == "ok") last_.clear();
  }

  void read_listing(std::string_view line) {
    if (skip(line, "FAIL: ") || skip(line, "ERROR: ") || skip(line, "UNEXPECTED SUCCESS: ")) {
      const std::string name = name_in(line);
      if (!name.empty()) set(name, TestStatus::kFailed);
      is_in_traceback_ = false;
    } else if (line.starts_with("Traceback (")) {
      is_in_traceback_ = true;
    } else if (!line.starts_with("------") && !(is_in_traceback_ && line.starts_with(' '))) {
      is_in_traceback_ = false;
      tests_.explain(line);
    }
  }

  void read_summary(std::string_view line) {
    const TestCounts named = tests_.results().counts();
    const uint64_t excused =
        number_after(line, "skipped=") + number_after(line, "expected failures=");
    // Each failed subtest counts as a failure there, but not as a test.
    const uint64_t failed = line.starts_with("FAILED") ? std::max<uint64_t>(named.failed, 1) : 0;
    if (failed == 0) {
      for (TestCase& test : tests_.cases()) {
        if (test.status == TestStatus::kFailed) test.status = TestStatus::kPassed;
      }
    }
    const bool is_verbose = named.total() > named.failed;
    tests_.fill_up_to(out_of(ran_.value_or(0), failed, is_verbose ? named.skipped : excused));
    list.append(std::move(tests_));
    sum_up({});
    ran_.reset();
    is_listing_ = false;
  }

  void conclude() override {
    if (tests_.cases().empty()) return;
    list.results().is_complete = false;
    // The last test that it started has no result.
    if (!last_.empty() && tests_.cases().back().name == last_) tests_.cases().pop_back();
    list.append(std::move(tests_));
  }

  CaseList tests_{allowance};
  std::string described_, last_;
  std::optional<uint64_t> ran_;
  bool follows_rule_ = false, is_listing_ = false, is_in_traceback_ = false;
};

}  // namespace

std::unique_ptr<OutputReader> pytest_reader(Allowance& allowance) {
  return std::make_unique<PytestReader>(allowance);
}

std::unique_ptr<OutputReader> unittest_reader(Allowance& allowance) {
  return std::make_unique<UnittestReader>(allowance);
}

}  // namespace cordon::verify
