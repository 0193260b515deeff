#include "verify/results/report_files.hpp"

#include "verify/results/json_values.hpp"
#include "verify/results/junit_xml.hpp"
#include "verify/results/output_reader.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

std::string with_replaced(std::string_view text, char old, std::string_view with) {
  std::string result;
  for (const char letter : text) letter == old ? result += with : result += letter;
  return result;
}

void explain_failure(const JUnitCase& test, CaseList& list) {
  const std::string_view start = before(test.message, "\n").substr(0, 100);
  if (!has(std::string_view(test.text).substr(0, kLongestTestName), start))
    list.explain(test.message);
  list.explain(test.text);
}

// Gives "tests/test_a.py::Class::test_b" for the class "tests.test_a.Class" and the name "test_b".
std::string pytest_node(const JUnitCase& test) {
  if (test.classname.empty()) return test.file.empty() ? test.name : test.file;
  std::string_view classes = test.classname;
  std::string file = test.file;
  const std::string module =
      with_replaced(file.ends_with(".py") ? before_last(file, ".py") : file, '/', ".");
  if (file.empty() || !skip(classes, module) || !(classes.empty() || classes.starts_with('.'))) {
    // The file is that of a base class. A module's name seldom starts with a capital.
    classes = test.classname;
    size_t end = 0;
    while ((end = classes.find('.', end + 1)) != kNotFound && end + 1 < classes.size() &&
           std::isupper(static_cast<unsigned char>(classes[end + 1])) == 0) {
    }
    file = with_replaced(classes.substr(0, end), '.', "/") + ".py";
    classes.remove_prefix(std::min(end, classes.size()));
  }
  return concat(file, with_replaced(classes, '.', "::"), "::", test.name);
}

TestStatus status_named(std::string_view word) {
  return word == "passed"   ? TestStatus::kPassed
         : word == "failed" ? TestStatus::kFailed
                            : TestStatus::kSkipped;
}

// Puts the name of a file before those of its tests.
void name_after_file(std::string_view file, Allowance& allowance, CaseList& tests) {
  const std::string path = allowance.scrub(file).substr(0, kLongestTestName);
  if (!allowance.take(3 * path.size() * tests.cases().size())) {
    tests.results().names_every_test = false;
    return;
  }
  for (TestCase& test : tests.cases()) {
    for (std::string* name : {&test.name, &test.group})
      *name = name->empty() ? path : concat(path, " > ", *name);
    test.file = path;
  }
}

}  // namespace

void read_pytest_report(const ReportFile& report, Allowance& allowance, CaseList& list) {
  const bool is_whole = visit_junit(report.text, [&](const JUnitCase& test) {
    if (test.name.empty()) {  // it was cut short
      list.results().is_complete = false;
      return;
    }
    // A test appears again if it is run again, or fails in its teardown too.
    const std::string name = pytest_node(test);
    const std::string_view file = before(name, "::");
    list.set(name, test.status, std::string_view(name).substr(0, name.find('[', file.size())),
             file);
    if (test.status != TestStatus::kFailed) return;
    if (!has(test.text, "\nE  ")) return explain_failure(test, list);
    const std::string text = allowance.scrub(test.text);
    for (std::string_view rest = after(text, "\nE  "); !rest.empty(); rest = after(rest, "\nE  "))
      list.explain(before(rest, "\n"));
  });
  list.results().is_complete &= is_whole;
}

void read_java_report(const ReportFile& report, Allowance& /*allowance*/, CaseList& list) {
  const bool is_whole = visit_junit(report.text, [&](const JUnitCase& test) {
    const std::string_view method =
        std::string_view(test.name).substr(0, test.name.find_first_of("(["));
    const auto named = [&](std::string_view part) {
      return concat(test.classname, part.empty() ? "" : ".", part);
    };
    list.add(named(test.name), test.status, named(method),
             with_replaced(before(test.classname, "$"), '.', "/") + ".java");
    explain_failure(test, list);
  });
  list.results().is_complete &= is_whole;
}

void read_phpunit_report(const ReportFile& report, Allowance& /*allowance*/, CaseList& list) {
  const bool is_whole = visit_junit(report.text, [&](const JUnitCase& test) {
    const std::string name = concat(with_replaced(test.classname, '.', "\\"), "::", test.name);
    list.add(name, test.status, before(name, " with data set "), test.file);
    list.explain(has(test.text, "\n") ? after(test.text, "\n") : test.text);  // it repeats the name
  });
  list.results().is_complete &= is_whole;
}

void read_bun_report(const ReportFile& report, Allowance& /*allowance*/, CaseList& list) {
  const bool is_whole = visit_junit(report.text, [&](const JUnitCase& test) {
    Strings parts{test.file, test.classname, test.name};
    std::erase(parts, "");
    list.add(join(parts, " > "), test.status, "", test.file);
    explain_failure(test, list);
  });
  list.results().is_complete &= is_whole;
}

void read_jest_report(const ReportFile& report, Allowance& allowance, CaseList& list) {
  struct {
    std::string suites, title, status, message;
  } test;
  struct {
    std::string name, status, message;
  } file;
  CaseList tests(allowance);
  const auto on_text = [&](std::string_view place, std::string_view text) {
    if (!skip(place, "/testResults/")) return;
    if (place == "name") file.name = text;
    if (place == "status") file.status = text;
    if (place == "message") file.message = text;
    if (!skip(place, "assertionResults/")) return;
    if (place == "ancestorTitles" && !text.empty()) test.suites.append(text).append(" > ");
    if (place == "title") test.title = text;
    if (place == "status") test.status = text;
    if (place == "failureMessages" && test.message.empty()) test.message = text;
  };
  const auto on_object_end = [&](std::string_view place) {
    if (place == "/testResults/assertionResults") {
      tests.add(test.suites + test.title, status_named(test.status));
      tests.explain(before(test.message, "\n    at "));
      test = {};
    } else if (place == "/testResults") {
      if (file.status == "failed" && tests.results().counts().failed == 0) {
        tests.add("", TestStatus::kFailed);  // it could not be loaded
        tests.explain(file.message);
      }
      name_after_file(file.name, allowance, tests);
      list.append(std::move(tests));
      file = {};
    }
  };
  const bool is_whole = visit_json(report.text, {on_text, on_object_end});
  list.results().is_complete &= is_whole && has(report.text, "\"testResults\"");
}

void read_rspec_report(const ReportFile& report, Allowance& /*allowance*/, CaseList& list) {
  struct {
    std::string name, status, file, message;
  } test;
  const auto on_text = [&](std::string_view place, std::string_view text) {
    if (!skip(place, "/examples/")) return;
    // An example without a description is called "example at FILE:LINE".
    if (place == "full_description") test.name = trim(before(text, "example at ./"));
    if (place == "status") test.status = text;
    if (place == "file_path") test.file = text;
    if (place == "exception/message") test.message = text;
  };
  const auto on_object_end = [&](std::string_view place) {
    if (place != "/examples") return;
    if (test.status.empty()) {
      list.results().is_complete = false;
    } else {
      list.add(test.name, status_named(test.status), "", test.file);
      list.explain(test.message);
    }
    test = {};
  };
  const bool is_whole = visit_json(report.text, {on_text, on_object_end});
  list.results().is_complete &= is_whole && has(report.text, "\"summary\"");
}

void read_prove_report(const ReportFile& report, Allowance& allowance, CaseList& list) {
  const auto reader = tap_reader(allowance);
  LineSplitter splitter([&](std::string_view line) { reader->read(line); });
  splitter.add(allowance.scrub(report.text));
  splitter.finish();
  auto found = reader->finish();
  const bool has_ended = found && found->results().is_complete;
  CaseList tests = found ? std::move(*found) : CaseList(allowance);
  if (!has_ended) {
    tests.add("", TestStatus::kFailed);
    tests.explain("it ended before it had run all of its tests");
  } else if (tests.results().counts().total() == 0) {
    tests.add("", TestStatus::kSkipped);
  }
  tests.results().is_complete = true;
  // Its tests are assertions, whose descriptions often hold the values that they compare.
  for (TestCase& test : tests.cases()) test.group.clear();
  name_after_file(report.path, allowance, tests);
  list.append(std::move(tests));
}

}  // namespace cordon::verify
