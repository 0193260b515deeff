// What `go test` prints, with -json and without.

#include "verify/report/output.hpp"
#include "verify/results/json_values.hpp"
#include "verify/results/output_reader.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

bool is_go_framing(std::string_view line) {
  return line.starts_with("=== ") || trim(line).starts_with("--- ");
}

std::optional<TestStatus> go_status(std::string_view text) {
  if (text.starts_with("PASS: ")) return TestStatus::kPassed;
  if (text.starts_with("FAIL: ")) return TestStatus::kFailed;
  return text.starts_with("SKIP: ") ? std::optional(TestStatus::kSkipped) : std::nullopt;
}

class GoJsonReader : public OutputReader {
 public:
  GoJsonReader(Allowance& shared, bool is_verbose, std::function<void(std::string_view)> show)
      : OutputReader(shared), is_verbose_(is_verbose), show_(std::move(show)) {}

  void read(std::string_view line) override {
    std::string action, name, test, output;
    const auto take = [&](std::string_view place, std::string_view text) {
      if (place == "/Action") action = text;
      if (place == "/Package") name = text.substr(0, kLongestTestName);
      if (place == "/Test") test = text;
      if (place == "/Output") output = text;
    };
    if (!line.starts_with('{') || !visit_json(line, {take}) || action.empty()) {
      if (line.starts_with("FAIL\t") && line.ends_with(" failed]")) {
        is_seen = true;
        list.set(before(line.substr(5), " "), TestStatus::kFailed);
      }
      return show_(concat(line, "\n"));
    }
    is_seen = true;
    if (is_verbose_ || name.empty()) show_(output);
    if (name.empty()) return;
    if (!packages_.contains(name) && !hold(name)) return;
    Package& package = packages_[name];
    if (output == "PASS\n" || (output.ends_with("PASS\n") && !has(output, " PASS")))
      package.has_finished = true;
    if (action == "output") {
      keep_output(package, test, output);
    } else if (action == "run") {
      if (hold(test)) package.running[test];
    } else if (action == "pass" || action == "fail" || action == "skip") {
      const TestStatus status = action == "pass"   ? TestStatus::kPassed
                                : action == "fail" ? TestStatus::kFailed
                                                   : TestStatus::kSkipped;
      test.empty() ? end_package(name, status) : end_test(name, test, status);
    }
  }

 private:
  struct Package {
    std::map<std::string, HeadAndTail> running;   // with their output
    std::map<std::string, TestStatus> unnoticed;  // results that Go took for output
    HeadAndTail output;
    bool has_finished = false, has_failure = false;
  };

  bool hold(std::string_view name) {
    const bool fits = allowance.take(sizeof(Package) + name.size());
    if (!fits) list.results().names_every_test = false;
    return fits;
  }

  // Before 1.20, Go misses the result of a test whose output does not end in a newline.
  static void note_result(Package& package, std::string_view output) {
    const std::string_view rest = after(output, "--- ");
    const std::string test(before(after(rest, ": "), " ("));
    if (const auto status = go_status(rest); status && package.running.contains(test))
      package.unnoticed[test] = *status;
  }

  void keep_output(Package& package, const std::string& test, const std::string& output) {
    constexpr size_t kMostHeld = size_t{32} << 20;
    if (output.starts_with("=== ") || output == "PASS\n") return;
    note_result(package, output);
    const auto running = package.running.find(test);
    if (running == package.running.end()) {
      if (held_ < kMostHeld || output.starts_with("ok ") || output.starts_with("FAIL"))
        keep(package.output, output);
    } else if (held_ < kMostHeld) {
      keep(running->second, output);
    }
  }

  void keep(HeadAndTail& kept, std::string_view output) {
    held_ -= kept.size();
    kept.add(output);
    held_ += kept.size();
  }

  std::string release(const HeadAndTail& kept) {
    held_ -= kept.size();
    return kept.text();
  }

  void explain(std::string_view output) {
    const std::string clean = allowance.scrub(output);
    for (const auto line : split(clean, '\n')) {
      if (!is_go_framing(line) && !line.starts_with("FAIL")) list.explain(line);
    }
  }

  void end_test(const std::string& name, const std::string& test, TestStatus status) {
    Package& package = packages_[name];
    const auto node = package.running.extract(test);
    const std::string output = node ? release(node.mapped()) : "";
    list.add(concat(name, ".", test), status, concat(name, ".", before(test, "/")));
    if (status != TestStatus::kFailed) return;
    package.has_failure = true;
    explain(output);
    if (is_verbose_) return;
    // Without -v, the line that names a test comes before what the test logged.
    const size_t title = output.rfind('\n', output.rfind("--- FAIL: ")) + 1;
    show_(concat(output.substr(title), output.substr(0, title)));
  }

  void end_package(const std::string& name, TestStatus status) {
    Package& package = packages_[name];
    for (const auto& [test, result] : package.unnoticed) {
      if (package.running.contains(test)) end_test(name, test, result);
    }
    // A test has no result if the program died in it. A benchmark never has one.
    while (!package.running.empty()) {
      const bool has_passed = status == TestStatus::kPassed && package.has_finished;
      const std::string test = package.running.begin()->first;
      if (has_passed || (status == TestStatus::kFailed && !package.has_failure)) {
        end_test(name, test, status);
      } else {
        release(package.running.extract(test).mapped());
      }
    }
    const std::string output = release(package.output);
    if (status == TestStatus::kPassed && !package.has_finished) list.results().is_complete = false;
    if (status == TestStatus::kFailed && !package.has_failure) {
      list.set(name, status);
      explain(output);
    }
    if (!is_verbose_) show_(output);
    packages_.erase(name);
  }

  void conclude() override {
    for (const auto& [name, package] : packages_) {
      list.results().is_complete = false;
      if (is_verbose_) continue;
      show_(package.output.text());
      for (const auto& [test, output] : package.running)
        show_(concat("=== RUN   ", test, "\n", output.text()));
    }
  }

  bool is_verbose_;
  std::function<void(std::string_view)> show_;
  std::map<std::string, Package> packages_;
  size_t held_ = 0;  // bytes of output
};

// Without -v it names only the failures. The name of a package follows its tests.
class GoTextReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    std::string_view rest = line.substr(indent_of(line));
    if (skip(rest, "--- ") && rest.ends_with("s)")) {
      const std::string_view test = before_last(after(rest, ": "), " (");
      if (const auto status = go_status(rest)) tests_.add(test, *status, before(test, "/"));
    } else if (line.starts_with("=== RUN ")) {
      is_verbose_ = true;
      tests_.turn_away();
    } else if (line.starts_with("ok  \t") || line.starts_with("FAIL\t")) {
      end_package(before(before(after(line, "\t"), "\t"), " "));
    } else if (line.starts_with(' ')) {
      tests_.explain(line);
    }
  }

 private:
  void end_package(std::string_view name) {
    name = name.substr(0, kLongestTestName);
    if (!allowance.take(2 * name.size() * tests_.cases().size())) name = {};
    for (TestCase& test : tests_.cases()) {
      test.name = concat(name, ".", test.name);
      test.group = concat(name, ".", test.group);
      is_seen = true;
    }
    list.append(std::move(tests_));
  }

  void conclude() override { list.results().names_every_test &= is_verbose_; }

  CaseList tests_{allowance};
  bool is_verbose_ = false;
};

}  // namespace

std::unique_ptr<OutputReader> go_json_reader(Allowance& allowance, bool is_verbose,
                                             std::function<void(std::string_view)> show) {
  return std::make_unique<GoJsonReader>(allowance, is_verbose, std::move(show));
}

std::unique_ptr<OutputReader> go_text_reader(Allowance& allowance) {
  return std::make_unique<GoTextReader>(allowance);
}

}  // namespace cordon::verify
