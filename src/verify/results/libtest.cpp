// What Rust's test programs print. Their JSON needs a nightly compiler.

#include "verify/results/output_reader.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

class LibtestReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    if (std::string_view rest = line; skip(rest, "running ")) {
      const auto count = skip_number(rest);
      if (count && (rest == " test" || rest == " tests")) return open(*count);
    }
    if (programs_.empty()) return;
    Program& program = programs_.back();
    if (line.starts_with("test result: ")) return close(line);
    if (line == "failures:" || line == "successes:") {
      program.is_explaining = true;
      program.tests.turn_away();
    } else if (!program.is_explaining) {
      read_test(program, line);
    } else if (line.starts_with("---- ") && line.ends_with(" stdout ----")) {
      program.tests.turn_to(before_last(line.substr(5), " stdout ----"));
    } else if (line.starts_with("thread '") && has(line, " panicked at ")) {
      program.tests.explain(concat("panicked at ", after(line, " panicked at ")));
    } else if (!line.starts_with("note: run with `RUST_BACKTRACE")) {
      program.tests.explain(line);
    }
  }

 private:
  // One that starts before the last has ended was either started by a test, or follows a program
  // that left early. Only the end of the outer one tells which.
  struct Program {
    uint64_t announced;
    CaseList tests, later;
    std::string waiting;  // the test whose result is still to come
    bool is_explaining = false;
  };

  void open(uint64_t count) {
    constexpr size_t kDeepest = 64;
    is_seen = true;
    if (programs_.size() == kDeepest) conclude();
    programs_.push_back({count, CaseList(allowance), CaseList(allowance)});
  }

  static void read_test(Program& program, std::string_view line) {
    // What a test prints past the capture may come before its name, or between that and its result.
    if (has(line, " ... ") && has(before(line, " ... "), "test ")) {
      std::string_view name = after(before(line, " ... "), "test ");
      for (const char* mode : {" - should panic", " - compile fail", " - compile"}) {
        if (name.ends_with(mode)) name = before_last(name, mode);
      }
      program.waiting = name;
      line = after(line, " ... ");
    }
    if (program.waiting.empty()) return;
    if (line.starts_with("ignored")) {
      program.tests.add(program.waiting, TestStatus::kSkipped);
    } else if (line.starts_with("FAILED") || line.ends_with("FAILED")) {
      program.tests.add(program.waiting, TestStatus::kFailed);
    } else if (line.starts_with("ok") || line.ends_with("ok")) {
      program.tests.add(program.waiting, TestStatus::kPassed);
    } else {
      return;
    }
    program.waiting.clear();
  }

  void close(std::string_view line) {
    const TestCounts counts{number_before(line, " passed") + number_before(line, " measured"),
                            number_before(line, " failed"), number_before(line, " ignored")};
    size_t place = programs_.size();
    while (place > 0 && programs_[place - 1].announced != counts.total()) --place;
    if (place == 0) return;
    CaseList tests = std::move(programs_[place - 1].tests);
    while (programs_.size() >= place) programs_.pop_back();
    for (TestCase& test : tests.cases()) {
      if (counts.failed == 0 && test.status == TestStatus::kFailed)
        test.status = TestStatus::kPassed;
    }
    tests.fill_up_to(counts);
    (programs_.empty() ? list : programs_.back().later).append(std::move(tests));
  }

  void conclude() override {
    for (Program& program : programs_) {
      list.results().is_complete = false;
      list.append(std::move(program.tests));
      list.append(std::move(program.later));
    }
    programs_.clear();
    // A doctest is called "src/lib.rs - add (line 5)".
    for (; renamed_ < list.cases().size(); ++renamed_) {
      TestCase& test = list.cases()[renamed_];
      if (!test.name.ends_with(')') || !has(test.name, " (line ")) continue;
      test.file = before(test.name, " - ");
      test.group = before_last(test.name, " (line ");
      if (test.group.ends_with(" -")) test.group.resize(test.group.size() - 2);
      test.name = test.group;
    }
  }

  std::vector<Program> programs_;
  size_t renamed_ = 0;
};

}  // namespace

std::unique_ptr<OutputReader> libtest_reader(Allowance& allowance) {
  return std::make_unique<LibtestReader>(allowance);
}

}  // namespace cordon::verify
