// JavaScript, with npm, pnpm, Yarn or Bun.
#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "verify/detect/commands.hpp"
#include "verify/detect/detect.hpp"
#include "verify/glob.hpp"

namespace cordon::verify {
namespace {

// Packages with one of these in their name serve no test, unless the test script starts that tool.
constexpr std::string_view kNodeSideTools =
    "eslint prettier biome oxlint jshint stylelint markdownlint commitlint husky lint-staged "
    "lefthook simple-git-hooks typedoc jsdoc vitepress semantic-release release-it changesets "
    "standard-version coveralls codecov nodemon";

struct PackageManager {
  std::string name = "npm";
  std::string version;  // as packageManager has it, or the major version that wrote the lock file
  bool is_declared = false;
  bool is_locked = false;
  bool is_modern_yarn() const { return name == "yarn" && !version.starts_with('1'); }
};

std::string text_at(const JsonInput& object, std::string_view key) {
  const auto value = object.find(key);
  return value && value->is_text() ? value->text() : "";
}

Variables scripts_of(const JsonInput& package) {
  Variables scripts;
  if (const auto listed = package.find("scripts")) {
    for (const auto& [name, script] : listed->members()) {
      if (!script.is_text()) continue;
      // A placeholder, such as the one of `npm init`, runs no test.
      const auto commands = parse_shell_line(script.text()).commands;
      const auto is_idle = [](const Strings& words) {
        return is_one_of(words[0], "exit true false :") ||
               (words[0] == "echo" && has_any_of(lowercase(join(words, " ")), "no todo skip"));
      };
      if (!std::ranges::all_of(commands, is_idle)) scripts[name] = script.text();
    }
  }
  return scripts;
}

PackageManager package_manager(const ProjectFiles& files, const JsonInput& package) {
  static const Variables lock_files{{"bun", "bun.lock bun.lockb"},
                                    {"npm", "package-lock.json npm-shrinkwrap.json"},
                                    {"pnpm", "pnpm-lock.yaml"},
                                    {"yarn", "yarn.lock"}};
  PackageManager manager;
  const std::string declared = text_at(package, "packageManager");
  const auto parts = words_in(declared, ".-");
  const auto has_lock = [&](const char* name) { return files.has_any(lock_files.at(name)); };
  if (parts.size() >= 2 && lock_files.contains(std::string(parts[0]))) {
    manager = {std::string(parts[0]), std::string(parts[1]), /*is_declared=*/true};
  } else if (has_lock("pnpm") || files.has("pnpm-workspace.yaml")) {
    const std::string lock = files.text("pnpm-lock.yaml");
    manager = {"pnpm", lock.starts_with("lockfileVersion: 5")    ? "7"
                       : lock.starts_with("lockfileVersion: '6") ? "8"
                                                                 : "10"};
  } else if (!has_lock("npm") && (has_lock("bun") || files.has("bunfig.toml"))) {
    manager.name = "bun";
  } else if (!has_lock("npm") && has_lock("yarn")) {
    const bool is_modern =
        files.has(".yarnrc.yml") || has_text(files.text("yarn.lock"), "__metadata:");
    manager = {"yarn", is_modern ? "4" : "1"};
  }
  manager.is_locked = has_lock(manager.name.c_str());
  return manager;
}

// The commands that one script leads to, through the scripts that it runs.
class ScriptCommands {
 public:
  ScriptCommands(const Variables& scripts, const std::string& name) : scripts_(scripts) {
    follow(name);
  }

  std::vector<Strings> commands;
  std::set<std::string> followed;
  bool is_plain = true;

 private:
  void follow(const std::string& name) {
    constexpr size_t kMostScripts = 100;
    if (!scripts_.contains(name)) return;
    for (const std::string& step : {"pre" + name, name, "post" + name}) {
      const auto script = scripts_.find(step);
      if (script == scripts_.end() || followed.size() == kMostScripts ||
          !followed.insert(step).second) {
        continue;
      }
      const ShellLine line = parse_shell_line(script->second);
      is_plain &= line.is_plain;
      for (const Strings& words : line.commands) add(without_wrappers(words));
    }
  }

  void add(const Strings& words) {
    if (words.empty()) return;
    const bool is_manager = words.size() > 1 && (is_one_of(words[0], "npm pnpm yarn") ||
                                                 (words[0] == "bun" && words[1] == "run"));
    const auto is_script = [&](const std::string& word) { return scripts_.contains(word); };
    const auto called = std::find_if(words.begin() + 1, words.end(), is_script);
    if (is_manager && called != words.end()) return follow(*called);
    commands.push_back(words);
  }

  const Variables& scripts_;
};

std::string node_runner(const Strings& words) {
  if (words.empty()) return "";
  if (is_one_of(words[0], "jest vitest mocha ava tap")) return words[0];
  if (words[0] == "_mocha") return "mocha";
  if (is_one_of(words[0], "node tsx") && contains(words, "--test")) return "node";
  if (words.size() < 2 || words[1] != "test") return "";
  return words[0] == "bun" ? "bun" : words[0] == "react-scripts" ? "jest" : "";
}

void read_test_output(OutputPatterns& test) {
  test.missing = {"Required package missing from disk"};
  test.no_tests = {"# tests 0\n", "\u2139 tests 0\n", "No tests found, exiting",
                   "No test files found", "  0 passing"};
  test.some_tests = {" failing", "FAIL", "not ok"};
  for (int digit = 1; digit <= 9; ++digit) test.some_tests.push_back(concat(" tests ", digit));
  // The ends of every count but 0.
  for (const auto count : split("1 2 3 4 5 6 7 8 9 00 10 20 30 40 50 60 70 80 90", ' ')) {
    for (const char* word : {" passing", " passed"}) test.some_tests.push_back(concat(count, word));
  }
}

class NodeProject {
 public:
  NodeProject(Project& project, const JsonInput& package)
      : project_(project),
        package_(package),
        manager_(package_manager(project.files, package)),
        scripts_(scripts_of(package)),
        test_script_(first_script("test test:unit tests unit spec test:ci")),
        test_(scripts_, test_script_) {}

  void add_stages() {
    project_.begin(manager_.name, environment());
    add_manager_setup();
    add_installation();
    add_advisory("syntax", "typecheck type-check check-types");
    // If the tests need what a failed build did not make, they fail too.
    add_advisory("build", "build");
    add_test();
    add_advisory("lint", "lint");
    add_advisory("format", "format:check format-check check-format fmt:check prettier:check");
  }

 private:
  bool comes_by_corepack() const { return is_one_of(manager_.name, "pnpm yarn"); }

  std::string environment() const {
    std::string text = "export CI=true npm_config_update_notifier=false";
    if (!comes_by_corepack()) return text;
    return text + " COREPACK_ENABLE_AUTO_PIN=0 PATH=\"$HOME/.cordon-bin:$PATH\"";
  }

  std::string first_script(std::string_view names) const {
    for (const auto name : split(names, ' ')) {
      if (scripts_.contains(std::string(name))) return std::string(name);
    }
    return "";
  }

  void add_advisory(const char* name, std::string_view candidates) {
    const std::string script = first_script(candidates);
    if (script.empty() || test_.followed.contains(script)) return;
    project_.add_advisory(name, concat(manager_.name, " run ", script));
  }

  void add_test() {
    const ProjectFiles& files = project_.files;
    const Globs tests({"*.test.js", "*.test.[cm]js", "test/*.js", "test/*.[cm]js", "/test.js"});
    const auto is_test = [&](auto path) { return tests.matches(path); };
    if (!test_script_.empty()) return add_test_script();
    if (manager_.name != "bun" && has_member_with_tests()) {
      const char* run = manager_.name == "pnpm"     ? "pnpm --recursive run test"
                        : manager_.is_modern_yarn() ? "yarn workspaces foreach --all run test"
                                                    : "npm run test --workspaces --if-present";
      return read_test_output(project_.add_test(run).patterns);
    }
    const auto bun_tests = files.ending_in(
        ".test.ts .test.tsx .test.js .test.jsx .spec.ts .spec.js _test.ts _test.js");
    const auto imports_bun = [&](auto path) { return has_text(files.text(path), "bun:test"); };
    if (manager_.name == "bun" ? !bun_tests.empty() : std::ranges::any_of(bun_tests, imports_bun)) {
      project_.add_test("bun test", "bun");
    } else if (project_.makefile.test_target().empty() &&
               std::ranges::any_of(files.ending_in("js"), is_test)) {
      read_test_output(project_.add_test("node --test", "node").patterns);
    }
  }

  // An audit or an upload after the tests can only fail where there is no network.
  std::string test_command() const {
    const auto needs_server = [](const Strings& words) {
      return is_one_of(words[0], "aud coveralls codecov snyk") || contains(words, "audit");
    };
    const ScriptCommands after(scripts_, "post" + test_script_);
    if (manager_.name != "npm" || std::ranges::none_of(after.commands, needs_server))
      return concat(manager_.name, " run ", test_script_);
    const std::string before = "pre" + test_script_;
    return concat(scripts_.contains(before) ? concat("npm run ", before, " && ") : "",
                  "npm run --ignore-scripts ", test_script_);
  }

  void add_test_script() {
    Strings runners;
    for (const Strings& words : test_.commands) {
      if (auto runner = node_runner(words); !runner.empty()) runners.push_back(std::move(runner));
    }
    Stage& test = project_.add_test(test_command());
    read_test_output(test.patterns);
    if (runners.size() != 1 || !test_.is_plain) return;
    test.runner = runners[0];
    const auto own = parse_shell_line(scripts_.at(test_script_)).commands;
    test.takes_arguments = !node_runner(without_wrappers(own.back())).empty();
    if (test.takes_arguments && manager_.name == "npm") test.run += " --";
    // Only then is a failure that speaks of no tests known to be about nothing else.
    if (test_.commands.size() != 1) return;
    test.patterns.no_tests_status = 1;
    test.patterns.no_tests_error = {"No tests found, exiting", "No test files found"};
  }

  bool has_members() const {
    return package_.find("workspaces") || project_.files.has("pnpm-workspace.yaml");
  }

  bool has_member_with_tests() const {
    const auto has_script = [&](auto path) {
      return scripts_of(JsonInput::parse(project_.files.text(path), "package.json"))
          .contains("test");
    };
    return has_members() &&
           std::ranges::any_of(project_.files.ending_in("/package.json"), has_script);
  }

  // Corepack comes with Node, and supplies the version that the project names.
  void add_manager_setup() {
    if (!comes_by_corepack()) return;
    const std::string& name = manager_.name;
    const std::string wanted = concat(name, "@", manager_.version);
    const std::string pattern = manager_.is_declared
                                    ? manager_.version.substr(0, manager_.version.find('.')) + ".*"
                                : manager_.is_modern_yarn() ? "[2-9].*"
                                                            : "[0-9]*";
    const bool online = project_.options.setup_is_online;
    project_.add_setup(
        concat("# is ", wanted, " installed?\n",
               online ? "" : "export COREPACK_ENABLE_NETWORK=0 npm_config_offline=true\n",
               "is_ready() { case $(", name, " --version) in ", pattern,
               ") ;; *) false ;; esac; }\nis_ready 2>/dev/null && exit\n",
               "mkdir -p ~/.cordon-bin && corepack enable --install-directory ~/.cordon-bin ", name,
               manager_.is_declared ? "" : " && corepack install --global " + wanted,
               " && hash -r && is_ready && exit\necho 'not installed: ", wanted, "' >&2; exit 1"),
        "manager");
  }

  bool serves_tests(std::string_view package) const {
    static const auto tools = split(kNodeSideTools, ' ');
    const auto tool = std::ranges::find_if(tools, [&](auto one) { return has_text(package, one); });
    // A program that is not known to be a runner may start any tool.
    return tool == tools.end() || has_text(text_at(package_, "name"), *tool) ||
           std::ranges::any_of(test_.commands, [](const Strings& words) {
             return node_runner(words).empty() && words[0] != "node";
           });
  }

  // With --base, the files are the base's: a change cannot commit its way past the installation.
  bool is_there(const std::string& path) const {
    return project_.installed(path) || project_.files.has(path) || project_.files.has_folder(path);
  }

  void add_installation() {
    if (is_there(".pnp.cjs")) return;
    const bool is_bare = !is_there("node_modules");
    // Modern Yarn runs no script before it has installed, even if there is nothing to install.
    bool lacks_needed = is_bare && (has_members() || manager_.is_modern_yarn());
    bool lacks_any = false;
    for (const std::string_view key : {"dependencies", "devDependencies"}) {
      const auto wanted = package_.find(key);
      if (!wanted) continue;
      for (const auto& member : wanted->members()) {
        if (is_there("node_modules/" + member.first)) continue;
        lacks_any = true;
        lacks_needed = lacks_needed || key == "dependencies" || serves_tests(member.first);
      }
    }
    if (lacks_needed) {
      project_.add_setup(install_command());
    } else if (lacks_any && is_bare && project_.ask_to_fetch()) {
      project_.add_setup(install_command() + " || true");
    }
  }

  std::string install_command() const {
    const bool online = project_.options.setup_is_online, locked = manager_.is_locked;
    const char* network = online ? " --prefer-offline" : " --offline";
    if (manager_.name == "npm") {
      return concat(locked ? "npm ci" : "npm install --no-package-lock", " --no-audit --no-fund",
                    network);
    }
    if (manager_.is_modern_yarn()) {
      return concat(online ? "" : "YARN_ENABLE_NETWORK=0 ", "yarn install",
                    locked ? " --immutable" : " --no-immutable");
    }
    return concat(manager_.name, " install", locked ? " --frozen-lockfile" : "",
                  manager_.name == "bun" ? "" : network);
  }

  Project& project_;
  const JsonInput& package_;
  const PackageManager manager_;
  const Variables scripts_;
  const std::string test_script_;
  const ScriptCommands test_;
};

}  // namespace

void detect_node(Project& project) {
  auto text = project.files.read("package.json");
  if (!text && project.files.has("bunfig.toml")) text = "{}";
  if (!text) return;
  try {
    const JsonInput package = JsonInput::parse(*text, "package.json");
    NodeProject(project, package).add_stages();
  } catch (const Refusal&) {
    // What to make of a broken package.json is for npm to say.
    project.checks = {};
    project.begin("npm");
    project.add_test("npm test");
  }
}

}  // namespace cordon::verify
