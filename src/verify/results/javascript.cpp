// What JavaScript's runners print for people. All but Node's name only the failures.

#include "verify/results/output_reader.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

// Node prints this instead of TAP since version 23.
class NodeSpecReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    const size_t depth = indent_of(line) / 2;
    std::string_view text = line.substr(indent_of(line));
    if (skip(line, "\u2139 ")) return read_total(line);
    if (line == "\u2716 failing tests:") is_listing_ = true;
    if (is_listing_) return read_listing(line);
    if (skip(text, "\u25b6 ")) {
      if (!close(text, depth) && depth == open_.size() && depth < kDeepest)
        open_.emplace_back(text.substr(0, kLongestTestName));
    } else if (skip(text, "\u2714 ")) {
      read_test(text, depth, TestStatus::kPassed);
    } else if (skip(text, "\u2716 ")) {
      read_test(text, depth, TestStatus::kFailed);
    } else if (skip(text, "\ufe63 ") || skip(text, "\u26a0 ")) {
      read_test(text, depth, TestStatus::kSkipped);
    }
  }

 private:
  static constexpr size_t kDeepest = 16;

  static std::string_view title_in(std::string_view text) {
    return has(text, "ms)") ? before_last(before_last(text, "ms)"), " (") : before(text, " # ");
  }

  // A test with others in it is named before them, and again after them.
  bool close(std::string_view text, size_t depth) {
    if (depth >= open_.size() || open_[depth] != title_in(text)) return false;
    open_.resize(depth);
    return true;
  }

  void read_test(std::string_view text, size_t depth, TestStatus status) {
    if (close(text, depth)) return;
    if (has(after(text, "ms)"), " # ")) status = TestStatus::kSkipped;
    const std::string name = concat(join(open_, " > "), open_.empty() ? "" : " > ", title_in(text));
    tests_.add(name, status);
    if (status == TestStatus::kFailed && allowance.take(2 * name.size()))
      failed_[std::string(title_in(text))] = name;
  }

  void read_total(std::string_view line) {
    if (line.starts_with("fail ")) has_failed_ = number_after(line, "fail") > 0;
    if (!line.starts_with("duration_ms ")) return;
    for (TestCase& test : tests_.cases()) {
      if (!has_failed_ && test.status == TestStatus::kFailed) test.status = TestStatus::kSkipped;
    }
    list.append(std::move(tests_));
    sum_up({});
  }

  void read_listing(std::string_view line) {
    if (skip(line, "\u2716 ")) {
      const auto found = failed_.find(title_in(line));
      list.turn_to(found == failed_.end() ? "" : found->second);
    } else if (line.starts_with("  ") && !trim(line).starts_with("at ")) {
      list.explain(line);
    }
  }

  CaseList tests_{allowance};
  Strings open_;
  std::map<std::string, std::string, std::less<>> failed_;  // the whole name of each title
  bool is_listing_ = false, has_failed_ = false;
};

TestCounts jest_style_counts(std::string_view line) {
  return {number_before(line, " passed"), number_before(line, " failed"),
          number_before(line, " skipped") + number_before(line, " todo")};
}

class JestReader : public OutputReader {
 public:
  using OutputReader::OutputReader;
  bool reads_stderr() const override { return true; }

  void read(std::string_view line) override {
    if (line.starts_with("Tests:  ") && line.ends_with(" total")) {
      sum_up(jest_style_counts(line));
    } else if (skip(line, "FAIL ") || skip(line, " FAIL  ")) {
      file_ = before(line, " (").substr(0, kLongestTestName);
    } else if (line.starts_with("PASS ") || line.starts_with("Test Suites: ")) {
      file_.clear();
      list.turn_away();
    } else if (!file_.empty() && skip(line, "  \u25cf ")) {
      if (line == "Console") return list.turn_away();
      std::string name = file_;
      for (; !line.empty() && line != "Test suite failed to run"; line = after(line, " \u203a "))
        name.append(" > ").append(before(line, " \u203a "));
      list.set(name, TestStatus::kFailed, "", file_);
    } else if (!trim(line).starts_with("at ")) {
      list.explain(line);
    }
  }

 private:
  std::string file_;
};

class VitestReader : public OutputReader {
 public:
  using OutputReader::OutputReader;
  bool reads_stderr() const override { return true; }

  void read(std::string_view line) override {
    if (line.starts_with("      Tests  ") && (line.ends_with(')') || line.ends_with("no tests"))) {
      sum_up(jest_style_counts(line));
    } else if (skip(line, " FAIL  ")) {
      const std::string_view name = before(line, " [ ");
      list.set(name, TestStatus::kFailed, "", before(name, " > "));
    } else if (line.starts_with("\u23af") || line.starts_with(" \u276f ")) {
      list.turn_away();
    } else {
      list.explain(line);
    }
  }
};

class MochaReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    if (!title_.empty()) return read_title(trim(line));
    std::string_view rest = line;
    const auto number = skip(rest, "  ") ? skip_number(rest) : std::nullopt;
    if (number && rest.starts_with(" passing (")) {
      sum_up({.passed = *number});
      is_listing_ = false;
    } else if (number && is_seen && rest == " pending") {
      sum_up({.skipped = *number});
    } else if (number && is_seen && rest == " failing") {
      sum_up({.failed = *number});
      is_listing_ = true;
    } else if (number && is_listing_ && skip(rest, ") ")) {
      read_title(rest);
    } else if (!trim(line).starts_with("at ")) {
      list.explain(line);
    }
  }

 private:
  // Each suite has a line, and the last ends in a colon.
  void read_title(std::string_view part) {
    title_.append(title_.empty() ? "" : " > ").append(part);
    if (!title_.ends_with(':') && title_.size() < kLongestTestName) return;
    title_.pop_back();
    list.add(title_, TestStatus::kFailed);
    title_.clear();
  }

  std::string title_;
  bool is_listing_ = false;
};

}  // namespace

std::unique_ptr<OutputReader> node_spec_reader(Allowance& allowance) {
  return std::make_unique<NodeSpecReader>(allowance);
}

std::unique_ptr<OutputReader> jest_reader(Allowance& allowance) {
  return std::make_unique<JestReader>(allowance);
}

std::unique_ptr<OutputReader> vitest_reader(Allowance& allowance) {
  return std::make_unique<VitestReader>(allowance);
}

std::unique_ptr<OutputReader> mocha_reader(Allowance& allowance) {
  return std::make_unique<MochaReader>(allowance);
}

}  // namespace cordon::verify
