#include "verify/baseline/test_files.hpp"

#include <climits>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "verify/baseline/build_files.hpp"
#include "verify/detect/python_modules.hpp"

namespace cordon::verify {
namespace {

constexpr std::string_view kTests =
    "test tests __tests__ __mocks__ __snapshots__ testdata /spec test[_-]* test.* tests.* *_test.* "
    "*_tests.* *.test.* *.spec.* *.snap *.golden *Test.java *Tests.java *Test.kt "
    "Tests testsuite __fixtures__ *-test.[jt]s *-test.[cm][jt]s spec.[jt]s spec.[jt]sx "
    "*_unittest.* *_spec.rb *.bats *.t *_spec.lua *_spec.[jt]s *_spec.[jt]sx *Test.php *.phpt "
    "*.feature testsuite.at";
constexpr std::string_view kSettings =
    "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py .coveragerc "
    "jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* .mocharc* "
    "ava.config.* karma.conf.* playwright.config.* setupTests.* .npmrc .yarnrc* .pnpmfile.cjs "
    "node_modules .cargo nextest.toml .mvn mvnw gradlew gradle-wrapper.* CTestCustom.cmake "
    "*.pth *.dist-info *.egg-info pyvenv.cfg .venv /venv .pnp.* .yarn go.work /buildSrc "
    "bunfig.toml .rspec .rspec-local .simplecov phpunit.xml* phpunit.dist.xml .proverc .busted "
    "setup_suite.bash test-driver tap-driver.sh atlocal.in runtests.py run_tests.lua runtests.lua "
    "manage.py rakelib";
// Ruby, Perl and Lua load a project's file of such a name before, or into, the test framework.
constexpr std::string_view kFrameworkFiles =
    "minitest minitest.rb rspec rspec.rb **/Test/**/*.pm **/Test2/**/*.pm Test.pm strict.pm "
    "warnings.pm busted busted.lua luassert luassert.lua luaunit.lua";

Strings with(std::string_view list, Strings more) {
  for (const auto item : split(list, ' ')) more.emplace_back(item);
  return more;
}

std::string_view without_extension(std::string_view path) {
  const size_t dot = base_name(path).rfind('.');
  return dot == std::string_view::npos ? path
                                       : path.substr(0, path.size() - base_name(path).size() + dot);
}

std::string_view stem_of(std::string_view path) { return without_extension(base_name(path)); }

// Tells whether a listed name may mean this file of the same stem. An object file means its source.
bool is_kind_for(std::string_view listed, std::string_view path) {
  if (!listed.ends_with(".o")) return base_name(listed) == base_name(path);
  return is_source(path) && path[path.rfind('.') + 1] != 'h';
}

// Adds to the tests' names the folders that are for tests only in some places.
Strings with_test_folders(const Checks& checks, const ProjectFiles& base) {
  Paths folders;
  for (const Stage& stage : checks.stages) folders.insert(path_in(stage.dir, "spec"));
  for (const auto path : base.paths()) {
    for (auto folder = path.ends_with(".t") ? folder_of(path) : ""; !folder.empty();
         folder = folder_of(folder)) {
      if (base_name(folder) == "t" || base_name(folder) == "xt") folders.emplace(folder);
    }
  }
  Strings names = with(kTests, {});
  for (const auto& folder : folders) names.push_back(glob_for(folder) + "/**");
  names.insert(names.end(), checks.tests.begin(), checks.tests.end());
  return names;
}

// Tells whether a word may stand before the script in a command.
bool is_launcher(std::string_view word) {
  static const auto launchers = split(
      "sh bash dash zsh node ruby perl php exec env . source command time timeout nice xvfb-run "
      "bats prove lua luajit bundle npx tsx bun deno uv poetry pipenv coverage run if then else do "
      "!",
      ' ');
  const std::string_view name = base_name(word);
  const bool is_python = name.starts_with("python") &&
                         name.find_first_not_of("0123456789.", 6) == std::string_view::npos;
  const bool is_time = word.find_first_not_of("0123456789smh") == std::string_view::npos;
  return contains(launchers, name) || is_python || is_time || word.starts_with('-') ||
         has_any_of(word, "= $");
}

}  // namespace

Globs test_names(const Checks& checks) { return Globs(with(kTests, checks.tests)); }

TestFiles::TestFiles(const Checks& checks, const ProjectFiles& base, TextByPath links)
    : base_(base),
      links_(std::move(links)),
      tests_(with_test_folders(checks, base)),
      settings_(with(kSettings, {})) {
  Paths folders;
  for (const Stage& stage : checks.stages) {
    add_scripts(stage.run, stage.dir);
    if (!folders.insert(stage.dir).second) continue;
    std::string rules;
    for (const auto& [path, text] : read_makefiles(base.within(stage.dir))) {
      rules.insert(lowercase(path).ends_with("makefile") ? 0 : rules.size(), text + "\n");
      makefiles_.insert(path_in(stage.dir, path));
      add_scripts(test_settings("Makefile", text), stage.dir);
    }
    programs_.add_makefile(stage.dir, rules);
    try {
      const std::string text = base.read(path_in(stage.dir, "package.json")).value_or("{}");
      const auto scripts = JsonInput::parse(text, "package.json").find("scripts");
      if (!scripts) continue;
      for (const auto& [name, script] : scripts->members()) {
        if (has_text(name, "test")) add_scripts(json_text(script.value()), stage.dir);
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
  std::string_view entered;  // by the last cd, which may or may not still hold
  const auto consider = [&](std::string_view word) {
    for (const auto from : {std::string_view(), entered}) {
      const std::string path = normal_path(concat("/", folder, "/", from, "/", word)).substr(1);
      if (!has_any_of("/" + lowercase(path), "test check verify lint /ci. /ci/ /.ci/")) continue;
      Paths visited;
      if (path.size() < PATH_MAX && base_.has(follow(path, visited))) scripts_.merge(visited);
    }
  };
  for (const auto line : split(text, '\n')) {
    const auto words = split(line, ' ');
    for (const auto word : words) {
      if (word == "cd" && words.back().size() < PATH_MAX) entered = words.back();
      // A script may have a launcher's name, as ci/run has.
      consider(word);
      if (!is_launcher(word)) break;
    }
  }
}

// Returns where `path` leads in the base, or "" if out of it. `visited` gets that and the links.
std::string TestFiles::follow(std::string_view path, Paths& visited) const {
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
    visited.insert(at);
    if (++passed > kMostLinks || link->second.starts_with('/')) return "";
    rest = concat(link->second, "/", rest);
    at = std::string(folder_of(at));
  }
  // A link to a folder above itself is a way to the code.
  if (!at.empty() && (at == path || !is_within(path, at))) visited.insert(at);
  return at;
}

Paths TestFiles::link_targets(const ProjectFiles& change) const {
  Paths targets;
  Strings pending;
  for (const auto& [path, target] : links_) {
    if (must_restore(path, change) || is_test(path + "/*")) pending.push_back(path);
  }
  while (!pending.empty()) {
    Paths visited;
    follow(pending.back(), visited);
    pending.pop_back();
    for (const auto& path : visited) {
      if (!targets.insert(path).second) continue;
      auto link = links_.upper_bound(path);
      for (; link != links_.end() && is_within(link->first, path); ++link)
        pending.push_back(link->first);
    }
  }
  return targets;
}

bool TestFiles::is_test_input(std::string_view path) const {
  return is_test(path) || settings_.matches(path) || scripts_.contains(path);
}

bool TestFiles::shadows_runner(std::string_view path, const ProjectFiles& change) const {
  if (base_.has(path)) return false;
  static const Globs framework(with(kFrameworkFiles, {}));
  // A project that extends the framework has such a folder of its own.
  if (framework.matches(path) &&
      !(base_.has_folder(folder_of(path)) && framework.matches(path_in(folder_of(path), "a.pm")))) {
    return true;
  }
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

// Such a name alone is too common: a library's module for its users' tests may have it.
bool TestFiles::is_unittest_module(const std::string& path) const {
  if (!base_name(path).starts_with("test") || !path.ends_with(".py")) return false;
  const std::string text = base_.read(path).value_or("");
  return has_text(text, "TestCase") && has_text(text, " def test");
}

void TestFiles::add_build_files_above(const Paths& paths) {
  Paths folders;
  for (const auto& path : paths) {
    std::string_view folder = folder_of(path);
    while (base_.has(path) && folders.emplace(folder).second) folder = folder_of(folder);
  }
  for (const auto& folder : folders) {
    if (const auto text = base_.read(path_in(folder, "Makefile.am")))
      programs_.add_automake(folder, *text);
    for (const char* name : {"CMakeLists.txt", "meson.build"}) {
      if (const auto text = base_.read(path_in(folder, name)))
        programs_.add_cmake_or_meson(folder, *text);
    }
    // Those at which a stage starts have been read, with what they include.
    const std::string makefile = path_in(folder, "Makefile");
    if (const auto text = makefiles_.contains(makefile) ? std::nullopt : base_.read(makefile))
      programs_.add_makefile(folder, *text);
  }
}

void TestFiles::note_differences(const Paths& paths, const ProjectFiles& change) {
  add_build_files_above(paths);
  for (const auto& path : paths) {
    if (is_source(path) && base_.has(path) != change.has(path)) files_by_stem_[stem_of(path)];
  }
  if (files_by_stem_.empty()) return;
  const auto note = [&](std::string_view path, bool is_new) {
    const auto found = files_by_stem_.find(stem_of(path));
    if (found == files_by_stem_.end() || (is_new && base_.has(path))) return;
    found->second.push_back({path, !is_new, change.has(path), is_test_input(path)});
  };
  for (const auto path : base_.paths()) note(path, /*is_new=*/false);
  for (const auto& path : paths) note(path, /*is_new=*/true);
}

// Tells whether all that a build file in `folder` may mean by `listed` is code that the `other`
// side lacks. A name that leads to no source from there, as with VPATH or a folder for object
// files, may mean one in any folder.
bool TestFiles::is_own_source(std::string_view listed, std::string_view folder,
                              bool SameStemFile::*other) const {
  const auto found = files_by_stem_.find(stem_of(listed));
  const std::string resolved = normal_path(concat("/", folder, "/", listed)).substr(1);
  if (found == files_by_stem_.end() || is_test_input(resolved)) return false;
  const auto is_there = [&](const SameStemFile& file) {
    return without_extension(file.path) == without_extension(resolved) &&
           is_kind_for(listed, file.path);
  };
  const bool resolves = std::ranges::any_of(found->second, is_there);
  const std::string tail = normal_path(concat("/", without_extension(listed)));
  bool is_own = false;
  for (const SameStemFile& file : found->second) {
    const bool fits = is_kind_for(listed, file.path);
    // The build file may put a folder before the name, or make the source from a test's grammar.
    if (file.is_test_input && file.in_base &&
        (!resolves || (fits && without_extension(file.path).ends_with(tail)))) {
      return false;
    }
    if (resolves ? !is_there(file) : !fits) continue;
    if (file.*other || (resolves && file.is_test_input)) return false;
    is_own = is_own || !file.is_test_input;
  }
  return is_own;
}

bool TestFiles::must_restore(const std::string& path, const ProjectFiles& change) const {
  if (is_test_input(path) || shadows_runner(path, change) || is_unittest_module(path)) return true;
  const std::string_view name = makefiles_.contains(path) ? "Makefile" : base_name(path);
  // A build file in a new folder belongs to new code, which the base's tests do not judge.
  if (!is_build_file(name) || !base_.has_folder(folder_of(path))) return false;
  // A go.mod takes its folder out of the module above.
  if (!base_.has(path) && (name == "GNUmakefile" || name == "makefile" || name == "go.mod"))
    return true;
  const auto before = base_.read(path);
  const auto after = change.read(path);
  if ((base_.has(path) && !before) || (change.has(path) && !after)) return true;
  const std::string none = name.ends_with(".json") ? "{}" : "";
  const auto missing_from = [&](bool SameStemFile::*side) {
    return [&, side](auto listed) { return is_own_source(listed, folder_of(path), side); };
  };
  return may_alter_tests(name, {before.value_or(none), missing_from(&SameStemFile::in_change)},
                         {after.value_or(none), missing_from(&SameStemFile::in_base)});
}

}  // namespace cordon::verify
