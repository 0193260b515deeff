#include "verify/test_files.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/path.hpp"

namespace cordon::verify {
namespace {

constexpr std::string_view kTests =
    "test tests __tests__ __mocks__ __snapshots__ testdata /spec test[_-]* test.* tests.* *_test.* "
    "*_tests.* *.test.* *.spec.* *.snap *.golden *Test.java *Tests.java *Test.kt";
constexpr std::string_view kSettings =
    "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py .coveragerc "
    "jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* .mocharc* "
    "ava.config.* karma.conf.* playwright.config.* setupTests.* .npmrc .yarnrc* .pnpmfile.cjs "
    "node_modules .cargo nextest.toml .mvn mvnw gradlew gradle-wrapper.* CTestCustom.cmake "
    "*.pth *.dist-info *.egg-info pyvenv.cfg";
// Python looks in the current folder first, for the runner and for all that the runner imports.
constexpr std::string_view kRunnerModules =
    "pytest _pytest py pluggy iniconfig packaging exceptiongroup tomli pygments colorama attr "
    "attrs "
    "xdist execnet pytest_cov coverage nose nose2 tox sitecustomize usercustomize "
    "typing_extensions "
    "unittest doctest runpy argparse ast atexit base64 bdb bisect bz2 calendar cmd code codeop "
    "collections configparser contextlib copy copyreg csv dataclasses datetime decimal difflib dis "
    "email enum fnmatch functools gettext glob heapq html importlib inspect ipaddress json keyword "
    "linecache locale logging lzma numbers opcode operator pathlib pdb pickle pkgutil platform "
    "pprint quopri random re reprlib selectors shlex shutil signal socket string struct subprocess "
    "tempfile textwrap threading token tokenize tomllib traceback types typing urllib uuid "
    "warnings "
    "weakref xml zipfile";

Strings with(std::string_view list, Strings more) {
  for (const auto item : split(list, ' ')) more.emplace_back(item);
  return more;
}

bool has_any_of(std::string_view text, std::string_view words) {
  const auto list = split(words, ' ');
  return std::any_of(list.begin(), list.end(),
                     [&](auto word) { return text.find(word) != std::string_view::npos; });
}

// Each line that holds one of `words`, with what belongs to it: its section if it is a heading in
// brackets, and else the lines that are indented beneath it.
std::string blocks_with(std::string_view text, std::string_view words) {
  std::string blocks;
  bool in_section = false;
  size_t block_indent = SIZE_MAX;
  for (const auto raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(".PHONY")) continue;
    const size_t indent = raw.find_first_not_of(" \t");
    const bool named = has_any_of(lowercase(line), words);
    if (line.starts_with('[') && indent == 0) in_section = named;
    if (block_indent == SIZE_MAX || indent <= block_indent)
      block_indent = named ? indent : SIZE_MAX;
    if (in_section || block_indent != SIZE_MAX) blocks += concat(line, "\n");
  }
  return blocks;
}

Variables package_scripts(const JsonInput& package) {
  Variables scripts;
  if (const auto listed = package.find("scripts")) {
    for (const auto& [name, script] : listed->members()) scripts[name] = json_text(script.value());
  }
  return scripts;
}

std::string package_settings(std::string_view text) try {
  const JsonInput package = JsonInput::parse(text, "package.json");
  std::string settings;
  for (const auto key :
       split("scripts config jest mocha ava tap vitest c8 nyc eslintConfig", ' ')) {
    if (const auto value = package.find(key)) settings += concat(key, json_text(value->value()));
  }
  return settings;
} catch (const Refusal&) {
  return std::string(text);
}

// The words that say a line is about tests, in each kind of build file. Empty for other files.
std::string_view test_words(std::string_view name) {
  if (name == "pyproject.toml" || name == "setup.cfg")
    return "[tool.pytest tool:pytest pytest. pytest\". ini_options pytest11 coverage \\u";
  if (name == "Cargo.toml")
    return "[[test test= harness autotests doctest default-members exclude \\u";
  if (lowercase(name).ends_with("makefile") || name.ends_with(".mk")) {
    return "test check .ignore .oneshell shell= shell: shellflags makeflags include";
  }
  if (name == "CMakeLists.txt" || name == "meson.build" || name.starts_with("vite.config."))
    return "test";
  if (name == "pom.xml")
    return "surefire failsafe skip testfailure <exclude <include testsource maven.test <groups "
           "<test";
  if (name.ends_with(".gradle") || name.ends_with(".gradle.kts")) return "test ignorefailures";
  return "";
}

}  // namespace

std::string test_settings(std::string_view name, std::string_view text) {
  if (name == "package.json") return package_settings(text);
  std::string tight;  // so that "test = false" and "SHELL := true" read as the words do
  for (const char byte : text) {
    while ((byte == '=' || byte == ':') && tight.ends_with(' ')) tight.pop_back();
    tight += byte;
  }
  return blocks_with(tight, test_words(name));
}

TestFiles::TestFiles(const Checks& checks, const ProjectFiles& base)
    : base_(base), tests_(with(kTests, checks.tests)), settings_(with(kSettings, {})) {
  for (const Stage& stage : checks.stages) {
    add_scripts(stage.run, stage.dir);
    for (const char* name : {"Makefile", "makefile", "GNUmakefile"}) {
      add_scripts(test_settings(name, base.read(path_in(stage.dir, name)).value_or("")), stage.dir);
    }
    try {
      const std::string text = base.read(path_in(stage.dir, "package.json")).value_or("{}");
      for (const auto& [name, script] : package_scripts(JsonInput::parse(text, "package.json"))) {
        if (name.find("test") != std::string::npos) add_scripts(script, stage.dir);
      }
    } catch (const Refusal&) {
      // Then npm cannot run its scripts either.
    }
  }
}

// The scripts that a command starts and that are, by their names, there to check something. Any
// other may be the code under test.
void TestFiles::add_scripts(std::string_view command, const std::string& folder) {
  std::string text;
  for (const char byte : command) {
    if (contains(std::string_view(";&|()\t"), byte)) {
      text += '\n';
    } else if (!contains(std::string_view("\"'@"), byte)) {
      text += byte;
    }
  }
  const auto launchers = split("sh bash python python3 node ruby perl exec env . source", ' ');
  for (const auto line : split(text, '\n')) {
    const auto words = split(line, ' ');
    const auto program = std::find_if(words.begin(), words.end(), [&](auto word) {
      return !contains(launchers, base_name(word)) && !word.starts_with('-') &&
             !has_any_of(word, "= $");
    });
    if (program == words.end()) continue;
    const std::string path = normal_path(concat("/", folder, "/", *program)).substr(1);
    if (base_.has(path) &&
        has_any_of("/" + lowercase(path), "test check verify lint /ci. /ci/ /.ci/")) {
      scripts_.insert(path);
    }
  }
}

bool TestFiles::is_judge(std::string_view path) const {
  return is_test(path) || settings_.matches(path) || scripts_.contains(path);
}

bool TestFiles::shadows_runner(std::string_view path, const ProjectFiles& change) const {
  if (base_.has(path) ||
      !(path.ends_with(".py") || path.ends_with(".pyc") || path.ends_with(".so")))
    return false;
  std::string_view module = path;
  if (base_name(path).starts_with("__init__.") || base_name(path).starts_with("__main__."))
    module = folder_of(path);
  const std::string_view name = base_name(module);
  const std::string_view folder = folder_of(module);
  const bool in_package = !folder.empty() && change.has(path_in(folder, "__init__.py"));
  return !in_package && contains(split(kRunnerModules, ' '), name.substr(0, name.find('.')));
}

bool TestFiles::must_restore(const std::string& path, const ProjectFiles& change) const {
  if (is_judge(path) || shadows_runner(path, change)) return true;
  const std::string_view name = base_name(path);
  // A build file in a new folder belongs to new code, which the base's tests do not judge.
  if ((name != "package.json" && test_words(name).empty()) || !base_.has_folder(folder_of(path)))
    return false;
  const auto settings = [&](const ProjectFiles& files) {
    const auto text = files.read(path);
    return text ? test_settings(name, *text) : files.has(path) ? "unreadable" : "";
  };
  const bool overrides = !base_.has(path) && (name == "GNUmakefile" || name == "makefile");
  return overrides || settings(base_) != settings(change);
}

}  // namespace cordon::verify
