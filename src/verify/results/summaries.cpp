// What the runners of Ruby, PHP, Java and Zig print for people: counts, and the failures' names.

#include <utility>

#include "verify/results/output_reader.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

class RspecReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    std::string_view rest = line;
    if (const auto total = skip_number(rest);
        total && skip(rest, " example") && has(rest, " failure")) {
      sum_up(out_of(*total, number_before(line, " failure"), number_before(line, " pending")));
    } else if (is_seen && skip(line, "rspec ") && has(line, " # ")) {
      list.add(after(line, " # "), TestStatus::kFailed, "", before(line, ":"));
    }
  }
};

// With -v it names every test. The counts of test-unit are read too.
class MinitestReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    std::string_view rest = line;
    const auto number = skip_number(rest);
    if (number && has(rest, " assertions, ") && has(rest, " failures, ")) {
      sum_up(out_of(*number, number_before(line, " failures") + number_before(line, " errors"),
                    number_before(line, " skips") + number_before(line, " pendings") +
                        number_before(line, " omissions")));
    } else if (line.starts_with("Run options: ") && has(line, "--seed")) {
      begin();
    } else if (!is_running) {
      return;
    } else if (line.ends_with("Failure:") || line.ends_with(") Error:") || line == "Error:") {
      expects_name_ = true;
    } else if (line.ends_with("Skipped:")) {
      list.turn_away();
    } else if (std::exchange(expects_name_, false)) {
      list.set(name_in(before_last(before_last(line, ":"), " [")), TestStatus::kFailed);
    } else {
      read_test(line);
    }
  }

 private:
  // The tests of a spec are numbered in order, as in "test_0002_adds".
  static std::string name_in(std::string_view text) {
    std::string_view rest = after(text, "#test_");
    const size_t length = rest.size();
    if (!skip_number(rest) || length - rest.size() != 4 || !skip(rest, "_"))
      return std::string(text);
    return concat(before(text, "#test_"), "#", rest);
  }

  // As in "Class#test_a = 0.00 s = F", with whatever the test prints after the first "=".
  void read_test(std::string_view line) {
    if (waiting_.empty() && has(before(line, " = "), "#test_") && has(line, " = "))
      waiting_ = name_in(before(line, " = "));
    if (waiting_.empty()) return list.explain(line);
    if (line.size() < 6 || !line.substr(0, line.size() - 1).ends_with(" s = ")) return;
    list.add(waiting_, line.back() == '.'   ? TestStatus::kPassed
                       : line.back() == 'S' ? TestStatus::kSkipped
                                            : TestStatus::kFailed);
    list.turn_away();
    waiting_.clear();
  }

  std::string waiting_;
  bool expects_name_ = false;
};

class PhpunitReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    if (line.starts_with("PHPUnit ") && has(line, " by Sebastian Bergmann")) begin();
    if (!is_running) return;
    std::string_view rest = line;
    if (line.starts_with("OK (") || line == "No tests executed!") {
      sum_up({.passed = number_before(line, " test")});
    } else if (line.starts_with("Tests: ")) {
      sum_up(out_of(number_after(line, "Tests:"),
                    number_after(line, "Failures:") + number_after(line, "Errors:"),
                    number_after(line, "Skipped:") + number_after(line, "Incomplete:")));
    } else if (line.starts_with("There w") && line.ends_with(':')) {
      is_listing_ = has(line, " failure") || has(line, " error");
      list.turn_away();
    } else if (is_listing_ && skip_number(rest) && skip(rest, ") ")) {
      list.add(before(rest, " ("), TestStatus::kFailed, before(rest, " "));
    } else {
      list.explain(line);
    }
  }

 private:
  bool is_listing_ = false;
};

class SurefireReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  // A line like this one with a time in it is about one class.
  void read(std::string_view line) override {
    if (line.starts_with('[')) line = after(line, "] ");
    if (!line.starts_with("Tests run: ") || !has(line, "Skipped:") || has(line, "Time")) return;
    sum_up(out_of(number_after(line, "run:"),
                  number_after(line, "Failures:") + number_after(line, "Errors:"),
                  number_after(line, "Skipped:")));
  }
};

class ZigReader : public OutputReader {
 public:
  using OutputReader::OutputReader;
  bool reads_stderr() const override { return true; }

  void read(std::string_view line) override {
    if (line.starts_with("Build Summary: ") && has(line, " tests passed")) {
      const std::string_view passed = before_last(before(line, " tests passed"), "/");
      const std::string_view rest = after(line, " tests passed");
      sum_up({number_before(concat(passed, "!"), "!"),
              number_before(rest, " failed") + number_before(rest, " crashed"),
              number_before(rest, " skipped")});
    } else if (line.starts_with("error: '") && has(line, "' failed")) {
      list.set(before_last(after(line, "'"), "' failed"), TestStatus::kFailed);
      list.explain(after(line, "' failed:"));
    } else if (line.starts_with("All ") && line.ends_with(" tests passed.") &&
               number_after(line, "All") > 0) {
      sum_up({.passed = number_after(line, "All")});
    } else if (line.ends_with(" failed.") && has(line, " passed; ") && has(line, " skipped; ")) {
      sum_up({number_before(line, " passed"), number_before(line, " failed"),
              number_before(line, " skipped")});
    } else {
      list.explain(line);
    }
  }
};

}  // namespace

std::unique_ptr<OutputReader> rspec_reader(Allowance& allowance) {
  return std::make_unique<RspecReader>(allowance);
}

std::unique_ptr<OutputReader> minitest_reader(Allowance& allowance) {
  return std::make_unique<MinitestReader>(allowance);
}

std::unique_ptr<OutputReader> phpunit_reader(Allowance& allowance) {
  return std::make_unique<PhpunitReader>(allowance);
}

std::unique_ptr<OutputReader> surefire_reader(Allowance& allowance) {
  return std::make_unique<SurefireReader>(allowance);
}

std::unique_ptr<OutputReader> zig_reader(Allowance& allowance) {
  return std::make_unique<ZigReader>(allowance);
}

}  // namespace cordon::verify
