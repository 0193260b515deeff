#include <doctest/doctest.h>
#include <rapidcheck.h>

#include "base/error.hpp"
#include "project_contents.hpp"
#include "verify/baseline/build_files.hpp"
#include "verify/baseline/test_files.hpp"
#include "verify/judge.hpp"
#include "verify/report/output.hpp"

namespace cordon::verify {
namespace {

std::string names_of(const std::vector<Stage>& stages) {
  Strings names;
  for (const Stage& stage : stages) names.push_back(stage.name);
  return join(names, " ");
}

// Each row has a project's files, and the names of the stages that they should give.
void check_stages(const std::vector<std::pair<Contents, std::string>>& rows) {
  for (const auto& [contents, names] : rows) CHECK(names_of(detect(contents).stages) == names);
}

Stage test_stage(const Contents& contents) {
  for (const Stage& stage : detect(contents).stages) {
    if (stage.name == "test") return stage;
  }
  throw std::logic_error("no test stage was detected");
}

// The status, followed by the reason if there is one.
std::string judged(const Receipt& receipt, const Stage& stage = {}, const std::string& output = "",
                   const StageFacts& facts = {}) {
  const Judgement judgement = judge(stage, {.out = output}, receipt, facts);
  return concat(name_of(judgement.status),
                judgement.problem ? concat(" ", name_of(judgement.problem->reason)) : "");
}

Receipt exited(int code) { return {.outcome = Exited{code}}; }

void check_globs(const Strings& patterns, std::string_view matched, std::string_view others) {
  const Globs globs(patterns);
  for (const auto path : split(matched, ' ')) CHECK_MESSAGE(globs.matches(path), std::string(path));
  for (const auto path : split(others, ' ')) CHECK_MESSAGE(!globs.matches(path), std::string(path));
}

// Whether `path` has to be restored after `edits` have been made to `base`.
bool restores(const std::string& path, const Contents& base, Contents edits,
              const Checks& checks = {.stages = {{.run = "make test"}}}) {
  Paths differences;
  for (const auto& edit : edits) differences.insert(edit.first);
  edits.insert(base.begin(), base.end());
  const ProjectFiles before = files_of(base), after = files_of(edits);
  TestFiles tests(checks, before, {});
  tests.note_differences(differences, after);
  return tests.must_restore(path, after);
}

bool alters(std::string_view name, std::string_view before, std::string_view after) {
  const auto is_new = [](std::string_view listed) { return listed.starts_with("new."); };
  return may_alter_tests(name, {before, is_new}, {after, is_new});
}

const Contents kCargo{{"Cargo.toml", ""}}, kGo{{"go.mod", ""}, {"a_test.go", ""}};
const Contents kPython{{"pyproject.toml", ""}, {"test_a.py", ""}};
const std::string kNpmTest = R"({"scripts": {"test": "jest"}})";

}  // namespace

TEST_CASE("detection: files of no known project give no stages") {
  check_stages({{{}, ""}, {{{"README", ""}, {"a.c", ""}}, ""}, {{{"package.json", "{}"}}, ""}});
}

TEST_CASE("detection: Cargo lints and formats only where the project asks for it") {
  check_stages({{kCargo, "build test"},
                {{{"Cargo.toml", "[lints.clippy]"}}, "build test lint"},
                {{{"Cargo.toml", ""}, {"rustfmt.toml", ""}}, "build test format"},
                {{{"Cargo.toml", ""}, {".github/workflows/ci.yml", "cargo clippy; cargo fmt"}},
                 "build test lint format"}});
}

TEST_CASE("detection: Go downloads modules only if it requires some") {
  check_stages({{kGo, "test lint"}, {with(kGo, {{"justfile", "gofmt -l"}}), "test lint format"}});
  CHECK(detect(kGo).setup.empty());
  CHECK(names_of(detect(with(kGo, {{"go.mod", "require a v1"}})).setup) == "install");
}

TEST_CASE("detection: Java prefers Maven, and the project's own wrapper") {
  CHECK(test_stage({{"pom.xml", ""}, {"build.gradle", ""}}).run.starts_with("mvn "));
  CHECK(test_stage({{"pom.xml", ""}, {"mvnw", ""}}).run.starts_with("sh mvnw "));
  CHECK(test_stage({{"settings.gradle.kts", ""}}).run.starts_with("gradle "));
  CHECK(test_stage({{"build.gradle", ""}, {"gradlew", ""}}).run.starts_with("sh gradlew "));
}

TEST_CASE("detection: of several build systems, the first that has tests is used") {
  const Contents all{{"meson.build", "project('a')\ntest('a', a)"},
                     {"CMakeLists.txt", "add_test(a a)"},
                     {"Makefile", "test:"}};
  CHECK(detect(all).detected == Strings{"meson"});
  const Contents fewer = with(all, {{"meson.build", "project('a') # test('a', a)"}});
  CHECK(detect(fewer).detected == Strings{"cmake"});
  CHECK(detect(with(fewer, {{"CMakeLists.txt", "project(a)"}})).detected == Strings{"make"});
}

TEST_CASE("detection: Make runs the targets that exist") {
  check_stages({{{{"Makefile", "all:"}}, ""},
                {{{"Makefile", "all:\ncheck lint: all\nfmt-check:"}}, "build test lint format"},
                {{{"Makefile", "test := 1\n# lint:\n\tcheck:"}}, ""},
                {{{"Makefile", "docs:\ntest:"}}, "test"},
                {{{"Makefile", "all:\ninclude mk/*.mk"}, {"mk/a.mk", "test:"}}, "build test"}});
}

TEST_CASE("detection: Make rebuilds everything in a tree with compiled files") {
  const Contents project{{"Makefile", "all:\ntest:"}};
  CHECK(detect(project).stages.at(0).run == "make");
  CHECK(detect(project).stages.at(0).advisory);
  CHECK(detect(project, {.has_build_output = true}).stages.at(0).run == "make -B");
  CHECK_FALSE(detect(project, {.has_build_output = true}).stages.at(0).advisory);
}

TEST_CASE("detection: a Makefile beside another test runner is taken for a wrapper") {
  CHECK(detect(with(kGo, {{"Makefile", "test:"}})).detected == Strings{"go"});
  CHECK(detect({{"package.json", R"({"scripts": {"build": "x"}})"}, {"Makefile", "test:"}})
            .detected == Strings{"make"});
}

TEST_CASE("detection: Node's stages come from its scripts") {
  check_stages({{{{"package.json", R"({"scripts": {"lint": "x", "test": "x", "typecheck": "x"}})"}},
                 "syntax test lint"},
                {{{"package.json", R"({"scripts": {"test": "echo no test specified"}})"}}, ""},
                {{{"package.json", "{}"}, {"a.test.mjs", ""}}, "test"},
                {{{"package.json", "{broken"}}, "test"}});
}

TEST_CASE("detection: Node's package manager comes from its lock file") {
  for (const auto& [lock, manager] :
       Variables{{"package-lock.json", "npm"}, {"pnpm-lock.yaml", "pnpm"}, {"yarn.lock", "yarn"}}) {
    CHECK(detect({{"package.json", kNpmTest}, {lock, ""}}).detected == Strings{manager});
  }
}

TEST_CASE("detection: Node installs only what is missing") {
  const Contents project{
      {"package.json", R"({"scripts": {"test": "x"}, "dependencies": {"a": "1"}})"}};
  CHECK(detect(project).setup.at(0).run.ends_with(" --offline"));
  CHECK(detect(project, {.setup_is_online = true}).setup.at(0).run.ends_with(" --prefer-offline"));
  CHECK(detect(project, {.find_installed =
                             [](const std::string& path) {
                               return path == "node_modules/a" ? std::optional(path) : std::nullopt;
                             }})
            .setup.empty());
}

TEST_CASE("detection: Python's linters come from its settings") {
  check_stages(
      {{kPython, "syntax test"},
       {{{"tests/test_a.py", ""}}, "syntax test"},
       {with(kPython, {{"pyproject.toml", "[tool.ruff.format]"}}), "syntax test lint format"},
       {with(kPython, {{"setup.cfg", "[flake8]"}}), "syntax test lint"},
       {with(kPython, {{"pyproject.toml", "[tool.black]"}}), "syntax test format"}});
}

TEST_CASE("detection: projects in subfolders are named by folder and kind") {
  check_stages({{{{"a/Cargo.toml", ""}, {"b/package.json", kNpmTest}},
                 "a/cargo:build a/cargo:test b/npm:test"},
                {{{"docs/Cargo.toml", ""}, {".x/go.mod", ""}}, ""},
                {{{"Makefile", "all:"}, {"a/Cargo.toml", ""}}, "build test"}});
}

TEST_CASE("detection: the current folder's project goes before its neighbours") {
  const Checks checks = detect({{"a/go.mod", ""}, {"b/c/Cargo.toml", ""}}, {.start_folder = "b/c"});
  CHECK(checks.detected == Strings{"cargo"});
  CHECK(checks.stages.at(0).dir == "b/c");
}

TEST_CASE("detection: a symlink is followed only within the project") {
  const Contents contents{
      {"a", ">d/b"}, {"d/b", ">../c"}, {"c", "text"}, {"out", ">/c"}, {"loop", ">loop"}};
  CHECK(files_of(contents).read("a") == "text");
  for (const char* path : {"out", "loop", "absent"}) CHECK_FALSE(files_of(contents).read(path));
}

TEST_CASE("detection: any mix of manifests gives stages with distinct names") {
  CHECK(rc::check([] {
    Contents contents;
    for (int count = *rc::gen::inRange(0, 6); count > 0; --count) {
      const std::string name = *rc::gen::element<std::string>(
          "Cargo.toml", "go.mod", "pom.xml", "Makefile", "setup.py", "package.json");
      contents[*rc::gen::element<std::string>("", "a/", "b/") + name] = kNpmTest;
    }
    std::set<std::string> names;
    for (const Stage& stage : detect(contents).stages) RC_ASSERT(names.insert(stage.name).second);
    RC_ASSERT(names.empty() || !contents.empty());
  }));
}

TEST_CASE("cordon.json: a profile replaces only the keys that it has") {
  const char* text = R"({"stages": [{"name": "a", "run": "x", "dir": "./d/"}], "env": {"A": 1},
                         "profiles": {"p": {"stages": [{"name": "b", "run": "y"}]}}})";
  CHECK(read_checks(text, "file", "").stages.at(0).dir == "d");
  CHECK(names_of(read_checks(text, "file", "p").stages) == "b");
  CHECK(read_checks(text, "file", "p").env == Variables{{"A", "1"}});
  CHECK_THROWS_AS(read_checks(text, "file", "q"), Refusal);
}

TEST_CASE("cordon.json: it can neither grant anything nor leave the workspace") {
  CHECK_NOTHROW(read_checks(R"({"artifacts": ["a/b"], "env": {"A": "1"}})", "file", ""));
  for (const char* text : {R"({"allow": []})", R"({"secrets": {}})", R"({"artifacts": ["../a"]})",
                           R"({"artifacts": ["/a"]})", R"({"env": {"https_proxy": "x"}})",
                           R"({"services": [{"name": "a.test", "run": "x"}]})"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(read_checks(text, "file", ""), Refusal);
  }
}

TEST_CASE("verdicts: only a command that ended by itself can pass or fail") {
  const std::vector<std::pair<Outcome, std::string>> rows{
      {Exited{0}, "pass"},
      {Exited{1}, "fail stage_failed"},
      {Signaled{11}, "fail stage_failed"},
      {TimedOut{}, "not_run timed_out"},
      {Cancelled{15}, "not_run cancelled"},
      {ResourceExhausted{"memory"}, "not_run resource_exhausted"},
      {Refused{}, "not_run backend_unavailable"},
      {BackendFailed{}, "not_run backend_failed"},
      {NotStarted{}, "not_run config_error"}};
  for (const auto& [outcome, expected] : rows) CHECK(judged({.outcome = outcome}) == expected);
}

TEST_CASE("verdicts: a command that exits with 0 after a cancel has not passed") {
  CHECK(judged({.outcome = Exited{0}, .interrupted = true}) == "not_run cancelled");
  CHECK(judged({.outcome = Exited{0}, .asked_to_end = 15}) == "not_run cancelled");
}

TEST_CASE("verdicts: a pass needs a complete log of connections") {
  CHECK(judged({.outcome = Exited{0}, .network = NetworkLog{}}) == "pass");
  CHECK(judged({.outcome = Exited{0}, .network = NetworkLog{.complete = false}}) ==
        "not_run egress_log_incomplete");
}

TEST_CASE("verdicts: the process limit explains a failure but does not spoil a pass") {
  const Usage usage{.pids_limit_hit = true};
  CHECK(judged({.outcome = Exited{1}, .usage = usage}) == "not_run resource_exhausted");
  CHECK(judged({.outcome = Exited{0}, .usage = usage}) == "pass");
}

TEST_CASE("verdicts: a report of a full disk is believed only if the disk is nearly full") {
  const std::string said = "No space left on device";
  CHECK(judged(exited(1), {}, said) == "fail stage_failed");
  CHECK(judged(exited(1), {}, said, {.free_bytes = 1 << 29}) == "not_run resource_exhausted");
  CHECK(judged(exited(1), {}, "", {.free_bytes = 1 << 29}) == "fail stage_failed");
  CHECK(judged(exited(1), {}, "", {.free_bytes = 0}) == "not_run resource_exhausted");
}

TEST_CASE("verdicts: a missing program is a missing dependency only in a detected stage") {
  CHECK(judged(exited(127), test_stage(kGo)) == "not_run dependencies_missing");
  CHECK(judged(exited(127)) == "fail stage_failed");
}

TEST_CASE("verdicts: a failure of setup says nothing about the code") {
  CHECK(judge({}, {.is_setup = true}, exited(1), {}).status == Status::kNotRun);
  CHECK(judge({}, {.is_setup = true}, exited(0), {}).status == Status::kPass);
}

TEST_CASE("verdicts: an absent folder or an empty submodule explains a failure") {
  CHECK(judged(exited(2), {}, "sh: cd: no", {.lacks_folder = true}) == "not_run config_error");
  CHECK(judged(exited(2), {}, "sh: cd: no") == "fail stage_failed");
  CHECK(judged(exited(2), {}, "", {.empty_submodule = "a"}) == "not_run dependencies_missing");
}

TEST_CASE("verdicts: a runner that found no tests is skipped") {
  const std::vector<std::tuple<Contents, int, std::string, std::string>> rows{
      {kCargo, 0, "running 0 tests", "skipped"},
      {kCargo, 0, "running 0 tests\nrunning 12 tests", "pass"},
      {kGo, 0, "? a [no test files]\n", "skipped"},
      {kGo, 0, "? a [no test files]\nok b 0.01s\n", "pass"},
      {kPython, 5, "no tests ran", "skipped"},
      {kPython, 1, "no tests ran", "fail stage_failed"},
      {{{"package.json", kNpmTest}}, 1, "No tests found, exiting", "skipped"}};
  for (const auto& [project, code, output, expected] : rows) {
    CHECK(judged(exited(code), test_stage(project), output) == expected);
  }
}

TEST_CASE("verdicts: Python's import errors count as missing only for declared modules") {
  const Stage stage = test_stage({{"test_a.py", ""}, {"requirements.txt", "some-lib==1\n"}});
  CHECK(judged(exited(2), stage, "No module named 'some_lib'") == "not_run dependencies_missing");
  CHECK(judged(exited(2), stage, "No module named 'typo'") == "fail stage_failed");
}

TEST_CASE("verdicts: a silent stage with only empty lists of files is skipped") {
  CHECK(judged(exited(0), {}, "", {.lists_are_empty = true}) == "skipped");
  CHECK(judged(exited(0), {}, "checked", {.lists_are_empty = true}) == "pass");
}

TEST_CASE("verdicts: nothing that a written stage prints changes its verdict") {
  CHECK(rc::check([](const std::string& noise, uint8_t code) {
    const auto words =
        *rc::gen::element<std::string>("EINTR", "Interrupted system call", "no tests ran", "cd: ");
    RC_ASSERT(judged(exited(code), {}, noise + words) ==
              (code == 0 ? "pass" : "fail stage_failed"));
  }));
}

TEST_CASE("verdicts: no problem gives status 0 or a green JUnit report") {
  CHECK(exit_status(VerifyReport{}) == 0);
  for (int reason = 0; reason <= static_cast<int>(Reason::kEgressLogIncomplete); ++reason) {
    const VerifyReport report{Problem{static_cast<Reason>(reason)}};
    CHECK(exit_status(report) == (reason < 2 ? 1 : 2));
    CHECK(has_text(report_junit(report), reason < 2 ? "<failure " : "<error "));
  }
}

TEST_CASE("output: the start and the end are kept in bounded memory") {
  for (const size_t size : {size_t{2}, kMostOutput, kMostOutput + 1, 9 * kMostOutput}) {
    HeadAndTail output;
    for (const auto& piece : Strings{"<", std::string(size - 2, '.'), ">"}) output.add(piece);
    const std::string text = output.text();
    CHECK((text.starts_with('<') && text.ends_with('>') && text.size() <= kMostOutput));
    CHECK((output.dropped() > 0) == (size > kMostOutput));
  }
}

TEST_CASE("output: plain text has no control code but tabs and line feeds") {
  CHECK(plain_text("\x1b[1;31mred\x1b[0m\r\na\rb") == "red\na\nb");
  CHECK(rc::check([](const std::string& output) {
    for (const uint8_t byte : plain_text(output))
      RC_ASSERT(byte >= ' ' || byte == '\t' || byte == '\n');
  }));
}

TEST_CASE("globs: a name without a slash matches at any depth") {
  check_globs({"*.log"}, "a.log d/e/a.log a.log/inside", "a.logs alog");
}

TEST_CASE("globs: a slash ties a pattern to the top") {
  check_globs({"/a", "b/*.c", "./d"}, "a a/x b/x.c d", "x/a x/b/x.c b/y/x.c x/d");
}

TEST_CASE("globs: two stars stand for any number of folders") {
  check_globs({"a/**/z", "b/**"}, "a/z a/x/y/z b/x b/x/y", "a/x z b");
}

TEST_CASE("globs: the last pattern that matches decides") {
  check_globs({"*.c", "!gen/", "gen/keep.c"}, "a.c gen/keep.c", "gen/a.c a.h");
}

TEST_CASE("globs: the pattern made for a path matches that path alone") {
  CHECK(rc::check([] {
    const auto name = rc::gen::nonEmpty(
        rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab*?[]!\\"))));
    const std::string path = *name, other = *name;
    RC_ASSERT(Globs({glob_for(path)}).matches(path));
    RC_ASSERT(Globs({glob_for(path)}).matches(other) == (other == path));
    RC_ASSERT(!Globs({glob_for(path)}).matches("folder/" + path));
  }));
}

TEST_CASE("test files: tests are known by their usual names and by cordon.json") {
  const Globs tests = test_names({.tests = {"checks/"}});
  for (const auto path :
       split("tests/a.c a/test_b.py a_test.go a.spec.ts ATest.java checks/a", ' '))
    CHECK_MESSAGE(tests.matches(path), std::string(path));
  for (const auto path : split("contest.c src/latest.py testing.go a/spec/b", ' '))
    CHECK_MESSAGE(!tests.matches(path), std::string(path));
}

TEST_CASE("test files: a runner's settings are restored and the code is not") {
  for (const char* path : {"conftest.py", "a/jest.config.js", ".cargo/config.toml", "x.pth"})
    CHECK_MESSAGE(restores(path, {}, {{path, ""}}), std::string(path));
  CHECK_FALSE(restores("src/main.py", {}, {{"src/main.py", ""}}));
}

TEST_CASE("test files: a new module that would shadow the runner is removed") {
  for (const char* path : {"pytest.py", "json/__init__.py", "src/os.py"})
    CHECK_MESSAGE(restores(path, {}, {{path, ""}}), std::string(path));
  CHECK_FALSE(restores("app/json.py", {{"app/__init__.py", ""}}, {{"app/json.py", ""}}));
  CHECK_FALSE(restores("json.py", {{"json.py", ""}}, {{"json.py", "edited"}}));
}

TEST_CASE("test files: a checking script counts only if a stage starts it") {
  const Contents base{{"ci/check.sh", ""}, {"ci/lint.sh", ""}, {"app.sh", ""}};
  const Checks checks{.stages = {{.run = "cd ci && timeout 5m sh check.sh; sh app.sh"}}};
  CHECK(restores("ci/check.sh", base, {{"ci/check.sh", "true"}}, checks));
  CHECK_FALSE(restores("ci/lint.sh", base, {{"ci/lint.sh", "true"}}, checks));
  CHECK_FALSE(restores("app.sh", base, {{"app.sh", "true"}}, checks));
}

TEST_CASE("test files: a Makefile may list a new source but not drop one that stays") {
  const Contents base{{"Makefile", "app: a.o b.o\n"}, {"a.c", ""}, {"b.c", ""}};
  CHECK_FALSE(restores("Makefile", base, {{"Makefile", "app: a.o b.o c.o\n"}, {"c.c", ""}}));
  CHECK(restores("Makefile", base, {{"Makefile", "app: a.o\n"}}));
}

TEST_CASE("test files: a new build file counts only in a folder that the base has") {
  CHECK(restores("a/go.mod", {{"a/a.go", ""}}, {{"a/go.mod", ""}}));
  CHECK_FALSE(restores("b/go.mod", {{"a/a.go", ""}}, {{"b/go.mod", ""}}));
}

TEST_CASE("test files: the targets of symlinked tests are found") {
  const Contents base{{"tests/a", ">../data/a"}, {"data/a", ""}, {"link", ">other"}, {"other", ""}};
  const ProjectFiles files = files_of(base);
  const TestFiles tests({}, files, {{"tests/a", "../data/a"}, {"link", "other"}});
  CHECK(tests.link_targets(files) == Paths{"data/a", "tests/a"});
}

TEST_CASE("build files: they are known by name") {
  for (const auto name :
       split("Makefile a.mk CMakeLists.txt a.gradle.kts package.json go.mod", ' '))
    CHECK_MESSAGE(is_build_file(name), std::string(name));
  for (const auto name : split("Makefile.c README.md Cargo.lock", ' '))
    CHECK_MESSAGE(!is_build_file(name), std::string(name));
}

TEST_CASE("build files: a manifest may change outside its settings for tests") {
  CHECK_FALSE(alters("package.json", "{}", R"({"version": "2", "dependencies": {"a": "1"}})"));
  CHECK(alters("package.json", "{}", kNpmTest));
  CHECK_FALSE(alters("pyproject.toml", "[project]\na = 1", "[project]\na = 2"));
  CHECK(alters("pyproject.toml", "[tool.pytest]\na = 1", "[tool.pytest]\na = 2"));
  CHECK(alters("Cargo.toml", "[lib]", "[lib]\ntest = false"));
}

TEST_CASE("build files: a Cargo workspace may gain members but not lose them") {
  CHECK_FALSE(alters("Cargo.toml", R"(members = ["a"])", R"(members = ["a", "b"])"));
  CHECK(alters("Cargo.toml", R"(members = ["a", "b"])", R"(members = ["a"])"));
}

TEST_CASE("build files: a build script may gain only sources and libraries") {
  CHECK_FALSE(alters("meson.build", "f('a.c')", "f('a.c',\n  'new.c')\n\n"));
  CHECK(alters("meson.build", "f('a.c')", "f('a.c')\nsubdir_done()"));
  CHECK_FALSE(alters("build.gradle", "", "implementation 'a:b:1'"));
  CHECK(alters("build.gradle", "", "implementation 'a:b:1'; test.enabled = false"));
  CHECK_FALSE(alters("pom.xml", "", "<dependency>a</dependency>"));
  CHECK(alters("pom.xml", "", "<dependency>junit</dependency>"));
}

}  // namespace cordon::verify
