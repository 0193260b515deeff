// Which command detection chooses. tests/e2e/test_verify_detection.py runs such commands.
#include <doctest/doctest.h>

#include "project_contents.hpp"
#include "verify/detect/commands.hpp"
#include "verify/detect/python_requirements.hpp"

namespace cordon::verify {
namespace {

// Returns "RUNNER: COMMAND" for the test stage, with "+" for ":" if it takes arguments.
std::string chosen(const Contents& contents) {
  for (const Stage& stage : detect(contents).stages) {
    if (!stage.patterns.runs_tests) continue;
    return concat(stage.runner, stage.takes_arguments ? "+ " : ": ", stage.run);
  }
  return "";
}

void check_chosen(const std::vector<std::pair<Contents, std::string>>& rows) {
  for (const auto& [contents, expected] : rows) CHECK(chosen(contents) == expected);
}

Contents scripts(const std::string& members) {
  return {{"package.json", concat(R"({"scripts": {)", members, "}}")}};
}

std::string wanted_for_tests(const Contents& contents) {
  const PythonRequirements needs(files_of(contents));
  return join({needs.for_tests.begin(), needs.for_tests.end()}, " ");
}

constexpr const char* kUnittest =
    "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): pass\n";
constexpr const char* kFunction = "def test_a(): pass\n";

}  // namespace

TEST_CASE("detection: a shell line is split into commands and words") {
  const ShellLine line = parse_shell_line(R"(a 'b c' "d;" && e\ f)");
  CHECK(line.commands == std::vector<Strings>{{"a", "b c", "d;"}, {"e f"}});
  CHECK(line.is_plain);
  for (const char* other : {"a; b", "a || b", "a | b", "a >b", "a # b", "a $(b)", "a &"}) {
    CHECK_FALSE(parse_shell_line(other).is_plain);
  }
  CHECK(without_wrappers({"A=1", "npx", "c8", "-r", "text", "mocha", "-b"}) ==
        Strings{"mocha", "-b"});
  CHECK(without_wrappers({"python3.11", "-m", "coverage", "run", "-m", "pytest"}) ==
        Strings{"pytest"});
}

TEST_CASE("detection: arguments are given to a script only if they reach its one runner") {
  check_chosen(
      {{scripts(R"("test": "cross-env A=1 jest --ci")"), "jest+ npm run test --"},
       {scripts(R"("test": "xo && ava")"), "ava+ npm run test --"},
       {scripts(R"("test": "ava && tsd")"), "ava: npm run test"},
       {scripts(R"("test": "npm run unit", "unit": "mocha")"), "mocha: npm run test"},
       {scripts(R"("test": "jest && mocha")"), ": npm run test"},
       {scripts(R"("test": "jest || true")"), ": npm run test"},
       {scripts(R"("test": "npm test")"), ": npm run test"},
       {with(scripts(R"("test": "vitest")"), {{"yarn.lock", ""}}), "vitest+ yarn run test"},
       {with(scripts(""), {{"bun.lock", ""}, {"a.test.ts", ""}}), "bun+ bun test"},
       {scripts(R"("test": "exit 0", "build": "tsc")"), ""}});
}

TEST_CASE("detection: Python's runner is the one that the project uses") {
  const Contents plain{{"setup.py", ""}, {"tests/test_a.py", kUnittest}};
  check_chosen(
      {{plain, "unittest+ python3 -m unittest discover -s ./tests"},
       {with(plain, {{"tests/test_b.py", kFunction}}), "pytest+ python3 -m pytest"},
       {with(plain, {{"tests/deeper/test_b.py", kUnittest}}), "pytest+ python3 -m pytest"},
       {with(plain, {{"requirements-dev.txt", "pytest"}}), "pytest+ python3 -m pytest"},
       {with(plain, {{"runtests.py", ""}}), ": python3 runtests.py"},
       {with(plain, {{"manage.py", "import django"}}), "django+ python3 manage.py test"},
       {with(plain, {{"tox.ini",
                      "[testenv]\r\ncommands =\r\n  pytest --cov tests --doctest-modules \\\r\n"
                      "    {posargs:tests}\r\n"}}),
        "pytest+ python3 -m pytest --doctest-modules tests"},
       {with(plain, {{"Makefile", "test:\n\t@$(PYTHON) -m unittest tests.test_a\n"}}),
        "unittest+ python3 -m unittest tests.test_a"},
       {{{"setup.py", ""}, {"testing.py", "def helper(): pass"}}, ""}});
}

TEST_CASE("detection: Python's requirements for tests are found in each usual place") {
  const std::vector<std::pair<std::string, std::string>> places{
      {"pyproject.toml", "[project]\ndependencies = ['A_b>=1']"},
      {"pyproject.toml", "[project.optional-dependencies]\ntest = ['a.b']\ndocs = ['c']"},
      {"pyproject.toml",
       "[project]\nname = 'p'\n[project.optional-dependencies]\n"
       "dev = ['p[x]']\nx = ['a-b']"},
      {"pyproject.toml", "[dependency-groups]\ndev = [{include-group = 'x'}]\nx = ['a-b']"},
      {"pyproject.toml", "[tool.poetry.group.test.dependencies]\na-b = {version = '^1'}"},
      {"pyproject.toml", "[tool.poetry.dev-dependencies]\na-b = '*'\npython = '3'"},
      {"Pipfile", "[dev-packages]\na-b = '*'"},
      {"setup.cfg", "[options.extras_require]\ntesting =\n  a-b\ndocs = c"},
      {"setup.py", "setup(classifiers=['c'], extras_require={'test': ['a-b[x]', 'd; os']})"},
      {"tox.ini", "[testenv]\ndeps =\n  a-b\n  py27: c\n[testenv:lint]\ndeps = d"},
      {"requirements/test.txt",
       "\xef\xbb\xbf"
       "a-b==1 # c\r\n-e .\r\ngit+https://h/d\r\n"}};
  for (const auto& place : places) {
    CHECK_MESSAGE(wanted_for_tests({place}) == "a-b", place.second);
  }
  CHECK(wanted_for_tests({{"pyproject.toml", "[dependency-groups]\nqa = ['pytest-a']"}}) ==
        "pytest-a");
  CHECK(wanted_for_tests({{"requirements-docs.txt", "a"}}).empty());
  const Contents poetry{{"pyproject.toml", "[tool.poetry.dependencies]\na = '^1.2'\nb = '~1.2'"}};
  CHECK(PythonRequirements(files_of(poetry)).specifiers ==
        Strings{"a>=1.2,==1.*", "b>=1.2,==1.2.*"});
}

TEST_CASE("detection: only the option that switches the tests on is set") {
  const Checks checks = detect({{"CMakeLists.txt",
                                 "option(A_BUILD_TESTS \"\" OFF)\noption(A_BUILD_FUZZ_TESTS \"\")\n"
                                 "option(NO_TESTS \"\")\noption(B_TESTS \"\" ON)\nadd_test(a a)"}});
  CHECK(checks.stages.at(0).run.ends_with(".cordon-build -DA_BUILD_TESTS=ON"));
}

TEST_CASE("detection: a setup stage says whether it can install") {
  const Contents python{{"test_a.py", kFunction}}, cargo{{"Cargo.toml", ""}};
  for (const Contents& project : {python, cargo}) {
    CHECK(detect(project).setup.at(0).only_checks);
    CHECK_FALSE(detect(project, {.setup_is_online = true}).setup.at(0).only_checks);
  }
}

}  // namespace cordon::verify
