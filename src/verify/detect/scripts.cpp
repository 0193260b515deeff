// Tests that need no manifest: those of busted and bats, and a project's own script.
#include <set>

#include "base/path.hpp"
#include "verify/detect/commands.hpp"
#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

// Returns the Makefile's test recipe if that is only a call of `program`, with no variables.
std::optional<std::string> wrapped_call(const Project& project, std::string_view program) {
  const std::string recipe(trim(project.makefile.whole_test_recipe()));
  const ShellLine line = parse_shell_line(recipe);
  const bool is_call = line.is_plain && line.commands.size() == 1 &&
                       line.commands[0][0] == program && !has_text(recipe, "$");
  return is_call ? std::optional(recipe) : std::nullopt;
}

// Returns the scripts whose names say that they run all tests, the likeliest first. `endings` is a
// list with spaces between, or "" for names that have none.
Strings test_scripts(const ProjectFiles& files, std::string_view endings) {
  constexpr std::string_view kNames =
      "run_tests run-tests runtests all-tests all_tests test-all test_all test tests";
  Strings scripts;
  for (const std::string_view folder : {"", "script", "scripts", "test", "tests", "t"}) {
    auto names = split(kNames, ' ');
    if (is_one_of(folder, "test tests t")) names.insert(names.begin(), "run");
    for (const auto name : names) {
      for (const auto ending : endings.empty() ? std::vector{endings} : split(endings, ' ')) {
        if (auto path = path_in(folder, concat(name, ending)); files.has(path))
          scripts.push_back(std::move(path));
      }
    }
  }
  return scripts;
}

Strings lua_errors(const ProjectFiles& files) {
  constexpr size_t kMost = 1000;
  std::set<std::string> errors{"module 'luaunit' not found", "module 'luacov"};
  for (const auto path : files.ending_in(".rockspec")) {
    const std::string text = files.text(path);
    for (size_t at = 0; (at = text.find("dependencies", at)) != kNotFound;) {
      const size_t end = std::min(text.find('}', at), text.size());
      for (auto name : words_in(std::string_view(text).substr(at, end - at), "-_")) {
        if (errors.size() > kMost) break;
        if (name == "luafilesystem") name = "lfs";
        if (name == "penlight") name = "pl";
        if (name.starts_with("lua")) name.remove_prefix(name.starts_with("lua-") ? 4 : 3);
        if (name.empty()) continue;
        errors.insert({concat("module '", name, "' not found"), concat("module '", name, ".")});
      }
      at = end;
    }
  }
  return {errors.begin(), errors.end()};
}

}  // namespace

void detect_lua(Project& project) {
  const ProjectFiles& files = project.files;
  const auto wrapped = wrapped_call(project, "busted");
  if (!wrapped && !project.makefile.test_target().empty()) return;
  const auto specs = files.ending_in("_spec.lua");
  const auto rockspecs = files.ending_in(".rockspec");
  const bool installs = !rockspecs.empty() && project.ask_to_fetch();
  // The tests, and any Lua that they start, find the tree's modules as if those were installed.
  project.begin(
      "lua",
      concat(installs ? "eval \"$(luarocks --tree ~/.cordon-rocks path 2>/dev/null)\"; " : "",
             "export LUA_PATH=\"./?.lua;$PWD/src/?.lua;$PWD/src/?/init.lua;$PWD/lib/?.lua;"
             "${LUA_PATH:-;}\""));
  if (installs) {
    project.add_setup(
        concat("luarocks --tree ~/.cordon-rocks install --only-deps ",
               shell_quote(concat("./", rockspecs.back())),
               "\ncommand -v busted || luarocks --tree ~/.cordon-rocks install busted", "\ntrue"));
  }
  if (wrapped || files.has(".busted") || !specs.empty()) {
    const bool is_usual = files.has(".busted") || files.has_folder("spec");
    OutputPatterns& test =
        project.add_test(wrapped.value_or(is_usual ? "busted" : "busted ."), "busted").patterns;
    test.missing = lua_errors(files);
    test.no_tests = {"\n0 successes / 0 failures / 0 errors"};
    return;
  }
  const Strings scripts = test_scripts(files, ".lua");
  if (scripts.empty()) return;
  const std::string& script = scripts.front();
  // One that names "../" expects to start in its own folder.
  const bool starts_inside = !folder_of(script).empty() && has_text(files.text(script), "../");
  const std::string run = starts_inside
                              ? concat("cd ", folder_of(script), " && lua ", base_name(script))
                              : "lua " + script;
  project.add_test(run).patterns.missing = lua_errors(files);
}

void detect_bats(Project& project) {
  const auto wrapped = wrapped_call(project, "bats");
  if (!wrapped && !project.makefile.test_target().empty()) return;
  std::set<std::string> folders;
  for (const auto path : project.files.ending_in(".bats")) {
    // Deeper ones are mostly those of bats's own libraries, which projects keep among their tests.
    const auto parts = split(folder_of(path), '/');
    if (parts.size() > 2 || has_any_of(folder_of(path), "helper /lib bats-")) continue;
    if (parts.empty() || is_one_of(parts[0], "test tests t spec bats")) {
      folders.insert(parts.empty() ? "." : std::string(folder_of(path)));
    }
  }
  if (!wrapped && folders.empty()) return;
  project.begin("bats", "PATH=\"$PWD/test/bats/bin:$PWD/node_modules/.bin:$PATH\"");
  const std::string run = wrapped.value_or("bats" + as_arguments({folders.begin(), folders.end()}));
  OutputPatterns& test = project.add_test(run, "bats").patterns;
  test.missing = {"Could not find library '", "bats-support/load", "bats-assert/load"};
  test.no_tests = {"1..0\n"};
  test.some_tests = {"ok 1"};
}

void detect_script(Project& project) {
  Strings scripts = test_scripts(project.files, ".sh .bash");
  for (auto& script : test_scripts(project.files, "")) {
    if (project.files.text(script).starts_with("#!")) scripts.push_back(std::move(script));
  }
  for (const auto& script : scripts) {
    // The interpreter is named, since the script may not be executable.
    const std::string text = project.files.text(script);
    const std::string first = text.substr(0, text.find('\n'));
    const auto line = parse_shell_line(first.starts_with("#!") ? first.substr(2) : "sh").commands;
    if (line.empty()) continue;
    project.begin("script");
    project.add_test(concat(trim(as_arguments(line[0])), " ./", script));
    return;
  }
}

}  // namespace cordon::verify
