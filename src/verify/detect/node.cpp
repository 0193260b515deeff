#include "base/error.hpp"
#include "base/json.hpp"
#include "verify/detect/detect.hpp"
#include "verify/glob.hpp"

namespace cordon::verify {
namespace {

std::string package_manager(const ProjectFiles& files, const JsonInput& package) {
  const auto declared = package.find("packageManager");
  const std::string named = declared ? declared->text() : "";
  if (named.starts_with("pnpm@") || files.has("pnpm-lock.yaml")) return "pnpm";
  return named.starts_with("yarn@") || files.has("yarn.lock") ? "yarn" : "npm";
}

bool lacks_packages(const Project& project, const JsonInput& package) {
  // With --base, the files are the base's: a change cannot commit its way past the installation.
  const auto is_there = [&](const std::string& path) {
    return project.installed(path) || project.files.has(path) || project.files.has_folder(path);
  };
  if (is_there(".pnp.cjs")) return false;
  for (const char* key : {"dependencies", "devDependencies"}) {
    const auto wanted = package.find(key);
    if (!wanted) continue;
    for (const auto& member : wanted->members()) {
      if (!is_there("node_modules/" + member.first)) return true;
    }
  }
  return (package.find("workspaces") || project.files.has("pnpm-workspace.yaml")) &&
         !is_there("node_modules");
}

std::string install_command(const Project& project, const std::string& manager) {
  const char* network = project.options.setup_is_online ? " --prefer-offline" : " --offline";
  if (manager == "npm") {
    const bool locked = project.files.has_any("package-lock.json npm-shrinkwrap.json");
    return concat(locked ? "npm ci" : "npm install --no-package-lock", " --no-audit --no-fund",
                  network);
  }
  if (project.files.has(".yarnrc.yml")) return "yarn install --immutable";
  return concat(manager, " install --frozen-lockfile", network);
}

void read_test_output(OutputPatterns& test) {
  test.no_tests = {"# tests 0\n", "\u2139 tests 0\n", "No tests found, exiting",
                   "No test files found", "  0 passing"};
  test.some_tests = {" failing", "FAIL", "not ok"};
  for (int digit = 1; digit <= 9; ++digit) test.some_tests.push_back(concat(" tests ", digit));
  // The ends of every count but 0.
  for (const auto count : split("1 2 3 4 5 6 7 8 9 00 10 20 30 40 50 60 70 80 90", ' ')) {
    for (const char* word : {" passing", " passed"}) test.some_tests.push_back(concat(count, word));
  }
}

// Only then is a failure that speaks of no tests known to be about nothing else.
bool runs_only_a_runner(const Variables& scripts) {
  const std::string& script = scripts.at("test");
  return !scripts.contains("pretest") && !scripts.contains("posttest") &&
         script.find_first_of(";&|`(\n") == std::string::npos &&
         contains(split("jest vitest mocha react-scripts", ' '),
                  script.substr(0, script.find(' ')));
}

bool has_test_files(const ProjectFiles& files) {
  const Globs tests({"*.test.js", "*.test.[cm]js", "test/*.js", "test/*.[cm]js"});
  return std::ranges::any_of(
      files.paths(), [&](auto path) { return path.ends_with("js") && tests.matches(path); });
}

void add_scripts(Project& project, const JsonInput& package) {
  const std::string manager = package_manager(project.files, package);
  Variables scripts;
  if (const auto listed = package.find("scripts")) {
    for (const auto& [name, script] : listed->members()) {
      if (script.is_text() && !has_text(script.text(), "no test specified"))
        scripts[name] = script.text();
    }
  }
  const size_t earlier = project.checks.stages.size();
  project.begin(manager);
  const auto add = [&](const char* name, std::string_view candidates) -> OutputPatterns* {
    for (const auto script : split(candidates, ' ')) {
      if (!scripts.contains(std::string(script))) continue;
      return &project.add_stage(
          name, concat("CI=true npm_config_update_notifier=false ", manager, " run ", script));
    }
    return nullptr;
  };
  add("syntax", "typecheck type-check check-types");
  add("build", "build");
  if (OutputPatterns* test = add("test", "test")) {
    read_test_output(*test);
    if (runs_only_a_runner(scripts)) {
      test->no_tests_status = 1;
      test->no_tests_error = {"No tests found, exiting", "No test files found"};
    }
  } else if (has_test_files(project.files)) {
    read_test_output(project.add_stage("test", "node --test"));
  }
  add("lint", "lint");
  add("format", "format:check format-check check-format fmt:check prettier:check");
  if (project.checks.stages.size() == earlier) return project.checks.detected.pop_back();
  if (lacks_packages(project, package)) project.add_setup(install_command(project, manager));
}

}  // namespace

void detect_node(Project& project) {
  const auto text = project.files.read("package.json");
  if (!text) return;
  const Checks earlier = project.checks;
  try {
    add_scripts(project, JsonInput::parse(*text, "package.json"));
  } catch (const Refusal&) {
    // What to make of a broken package.json is for npm to say.
    project.checks = earlier;
    project.begin("npm");
    project.add_stage("test", "npm test");
  }
}

}  // namespace cordon::verify
