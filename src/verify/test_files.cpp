#include "verify/test_files.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "verify/python_modules.hpp"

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
    "*.pth *.dist-info *.egg-info pyvenv.cfg .venv /venv .pnp.* .yarn go.work";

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
  if (name == "go.mod") return "ignore";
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

TestFiles::TestFiles(const Checks& checks, const ProjectFiles& base, Links links)
    : base_(base),
      links_(std::move(links)),
      tests_(with(kTests, checks.tests)),
      settings_(with(kSettings, {})) {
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
    if (!has_any_of("/" + lowercase(path), "test check verify lint /ci. /ci/ /.ci/")) continue;
    Paths way;
    if (base_.has(follow(path, way))) scripts_.merge(way);
  }
}

// Where `path` leads in the base, or empty if out of it. Adds that, and the links passed, to `way`.
std::string TestFiles::follow(std::string_view path, Paths& way) const {
  constexpr int kMostLinks = 40;
  std::string at;
  std::string rest(path);
  for (int passed = 0; !rest.empty();) {
    const std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size() + 1);
    if (name == ".." && at.empty()) return "";
    if (name != ".") at = name == ".." ? std::string(folder_of(at)) : path_in(at, name);
    const auto link = links_.find(at);
    if (link == links_.end()) continue;
    way.insert(at);
    if (++passed > kMostLinks || link->second.starts_with('/')) return "";
    rest = concat(link->second, "/", rest);
    at = std::string(folder_of(at));
  }
  // A link to a folder above itself is a way to the code.
  if (!at.empty() && (at == path || !is_within(path, at))) way.insert(at);
  return at;
}

Paths TestFiles::link_targets(const ProjectFiles& change) const {
  Paths targets;
  Strings pending;
  for (const auto& [path, target] : links_) {
    if (must_restore(path, change) || is_test(path + "/*")) pending.push_back(path);
  }
  while (!pending.empty()) {
    Paths way;
    follow(pending.back(), way);
    pending.pop_back();
    for (const auto& path : way) {
      if (!targets.insert(path).second) continue;
      auto link = links_.upper_bound(path);
      for (; link != links_.end() && is_within(link->first, path); ++link)
        pending.push_back(link->first);
    }
  }
  return targets;
}

bool TestFiles::is_judge(std::string_view path) const {
  return is_test(path) || settings_.matches(path) || scripts_.contains(path);
}

bool TestFiles::shadows_runner(std::string_view path, const ProjectFiles& change) const {
  if (base_.has(path)) return false;
  const bool is_module = path.ends_with(".py") || path.ends_with(".pyc") || path.ends_with(".so");
  std::string_view module = path;
  if (base_name(path).starts_with("__init__.") || base_name(path).starts_with("__main__."))
    module = folder_of(path);
  const std::string_view name = base_name(module);
  const std::string_view folder = folder_of(module);
  // The base's checks may have any of its folders on Python's path, unless it is a package there.
  const ProjectFiles& first_with_folder = base_.has_folder(folder) ? base_ : change;
  if (!folder.empty() && first_with_folder.has(path_in(folder, "__init__.py"))) return false;
  static const auto runner = split(kRunnerModules, ' ');
  static const auto standard = split(kStandardModules, ' ');
  const std::string_view imported = is_module ? name.substr(0, name.find('.')) : name;
  if (!contains(runner, imported) && !contains(standard, imported)) return false;
  return is_module || !change.read(path);  // a symlink to a folder can be a package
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
  // A go.mod takes its folder out of the module above.
  const bool overrides =
      !base_.has(path) && (name == "GNUmakefile" || name == "makefile" || name == "go.mod");
  return overrides || settings(base_) != settings(change);
}

}  // namespace cordon::verify
