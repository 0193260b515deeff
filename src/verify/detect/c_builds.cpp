// The build systems of C and C++: Meson, CMake, Autotools and Make.
#include <set>

#include "verify/detect/commands.hpp"
#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

// The build folder is removed first, so that the tree cannot bring its own.
constexpr const char* kFreshFolder = "rm -rf .cordon-build && ";
constexpr const char* kCpuCount = "\"$(nproc || sysctl -n hw.ncpu)\"";
constexpr const char* kMakeLacksProgram = "] Error 127";

// The calls in a project's Meson or CMake files.
class BuildCalls {
 public:
  BuildCalls(const ProjectFiles& files, std::string_view endings) {
    for (const auto path : files.ending_in(endings)) {
      const std::string text = files.text(path);
      for (const auto line : split(text, '\n')) {
        text_ += concat(line.substr(0, line.find('#')), "\n");
      }
    }
  }

  bool mentions(std::string_view words) const { return has_any_of(text_, words); }

  // Returns the first words of each call of one of `functions`.
  std::vector<Strings> of(std::string_view functions) const {
    constexpr size_t kLongestCall = 400;
    const auto wanted = split(functions, ' ');
    std::vector<Strings> calls;
    for (const auto word : words_in(text_, "_")) {
      if (!contains(wanted, lowercase(word))) continue;
      const size_t end = static_cast<size_t>(word.data() - text_.data()) + word.size();
      const std::string_view rest = trim(std::string_view(text_).substr(end, kLongestCall));
      if (!rest.starts_with('(')) continue;
      const auto words = words_in(rest.substr(0, rest.find(")\n")), "_-${}");
      calls.emplace_back(words.begin(), words.end());
    }
    return calls;
  }

 private:
  std::string text_;
};

// Recognizes FOO_BUILD_TESTS, FOO_TESTS and enable-tests, but not FOO_BUILD_FUZZ_TESTS.
bool switches_tests_on(std::string_view option) {
  const std::string name = lowercase(option);
  auto words = words_in(name, "");
  if (words.empty() || has_text(name, "$") ||
      !is_one_of(words.back(), "test tests testing unittest unittests buildtests")) {
    return false;
  }
  words.pop_back();
  if (!words.empty() && words.back() == "unit") words.pop_back();
  const auto negates = [](auto word) { return is_one_of(word, "no not disable skip without"); };
  return std::ranges::none_of(words, negates) &&
         (words.size() <= 1 || is_one_of(words.back(), "build enable with"));
}

std::string meson_test_options(const ProjectFiles& files) {
  std::set<std::string> options;
  for (const Strings& call : BuildCalls(files, "meson_options.txt meson.options").of("option")) {
    if (call.empty() || !switches_tests_on(call[0])) continue;
    if (contains(call, "boolean") && contains(call, "false")) options.insert(call[0] + "=true");
    if (contains(call, "feature") && contains(call, "disabled")) {
      options.insert(call[0] + "=enabled");
    }
  }
  std::string text;
  for (const auto& option : options) text += " -D" + option;
  return text;
}

std::string cmake_test_options(const BuildCalls& calls) {
  std::set<std::string> options;
  for (const Strings& call : calls.of("option cmake_dependent_option if")) {
    const bool is_on = !call.empty() && is_one_of(lowercase(call.back()), "on true");
    if (!call.empty() && !is_on && switches_tests_on(call[0])) options.insert(call[0]);
  }
  std::string text;
  for (const auto& option : options) text += concat(" -D", option, "=ON");
  return text;
}

std::string cmake_build() { return concat("cmake --build .cordon-build --parallel ", kCpuCount); }

void add_cmake_build(Project& project, const BuildCalls& calls) {
  project.begin("cmake");
  const std::string configure =
      concat(kFreshFolder, "cmake -S . -B .cordon-build", cmake_test_options(calls));
  project.add_stage("configure", configure).patterns.missing = {
      "  Could NOT find",
      "Could not find a package configuration",
      "COMPILER could be found",
      "resolve host",
      "or higher is required",
      "required package was not found",
      "required packages were not found",
      "Failed to clone repository",
      "Each download failed"};
  project.add_stage("build", cmake_build()).patterns.missing = {"Could not resolve host"};
}

// A program with "test" in its name may also be a demonstration, which always succeeds.
bool has_tests_that_assert(const ProjectFiles& files) {
  return std::ranges::any_of(files.ending_in(".c .cc .cpp .cxx"), [&](auto path) {
    return has_text(lowercase(path), "test") &&
           has_any_of(files.text(path), "assert( ASSERT REQUIRE( CHECK( EXPECT_");
  });
}

bool is_test_program(std::string_view target) {
  const std::string name = lowercase(target);
  const auto words = words_in(name, "");
  const auto is_test = [](auto word) { return is_one_of(word, "test tests unittest unittests"); };
  return std::ranges::any_of(words, is_test) &&
         !has_any_of(name, "$ speed perf bench fuzz manual interactive");
}

std::string configure_command(const ProjectFiles& files, bool uses_automake) {
  const char* regenerate = files.has("autogen.sh")
                               ? "{ NOCONFIGURE=1 ./autogen.sh || autoreconf -fi; }"
                               : "autoreconf -fi";
  if (!files.has("configure")) return concat(regenerate, " && ./configure");
  // In a checkout, generated files can look out of date, and ask for the Automake that made them.
  if (!uses_automake) return "./configure";
  return "./configure && { make am--refresh || { autoreconf -fi && ./configure; }; }";
}

// Make goes by time stamps, which say nothing in a tree that brings compiled files along.
std::string make_command(const Project& project) {
  return project.options.has_build_output ? "make -B" : "make";
}

void add_make_test(Project& project, const std::string& command, std::string_view target) {
  OutputPatterns& test = project.add_test(concat(command, " ", target)).patterns;
  test.missing = {kMakeLacksProgram, "connect to the Docker daemon"};
  test.no_tests = {concat("make: Nothing to be done for '", target, "'"),
                   concat("make: '", target, "' is up to date")};
}

// Some test targets count on an earlier `make`. If they do and it fails, they fail too.
void add_default_goal(Project& project, const Makefile& makefile) {
  const std::string& goal = makefile.default_goal();
  if (goal.empty() || goal == makefile.test_target() ||
      is_one_of(goal,
                "help usage doc docs html man install uninstall clean distclean dist release "
                "publish deploy lint format fmt run serve init setup venv deps")) {
    return;
  }
  Stage& build = project.add_stage("build", make_command(project));
  build.patterns.missing = {kMakeLacksProgram};
  // Otherwise the tests could pass on the program that a failed build left in place.
  build.advisory = !project.options.has_build_output;
}

}  // namespace

void detect_meson(Project& project) {
  if (!has_text(project.files.text("meson.build"), "project")) return;
  if (BuildCalls(project.files, "meson.build").of("test").empty()) return;
  project.begin("meson");
  if (project.files.has_folder("subprojects") && project.ask_to_fetch()) {
    project.add_setup("meson subprojects download");
  }
  const std::string configure = concat(kFreshFolder, "meson setup --wrap-mode=nodownload",
                                       meson_test_options(project.files), " .cordon-build");
  project.add_stage("configure", configure).patterns.missing = {
      "ERROR: Dependency",
      "ERROR: Unknown compiler",
      "subproject downloading is disabled",
      "ERROR: Program '",
      "ERROR: Meson version is",
      "ERROR: C shared or static library",
      "ERROR: C++ shared or static library"};
  project.add_stage("build", "meson compile -C .cordon-build");
  project.add_test("meson test -C .cordon-build --print-errorlogs", "meson").patterns.no_tests = {
      "No tests defined"};
}

void detect_cmake(Project& project) {
  if (!project.files.has("CMakeLists.txt")) return;
  const BuildCalls calls(project.files, "CMakeLists.txt .cmake");
  const auto targets = calls.of("add_custom_target");
  const bool has_check = std::ranges::any_of(
      targets, [](const Strings& call) { return !call.empty() && call[0] == "check"; });
  const bool has_tests = calls.mentions("add_test ADD_TEST _discover_tests ParseAndAddCatchTests");
  if (!has_tests) return;
  add_cmake_build(project, calls);
  // Tests that are left out of the default build are built by the target that runs them.
  const bool needs_check = has_check && calls.mentions("EXCLUDE_FROM_ALL");
  const std::string ctest = concat(needs_check ? cmake_build() + " --target check; " : "",
                                   "cd .cordon-build && ctest --output-on-failure");
  project.add_test(ctest, "ctest").patterns.no_tests = {"No tests were found",
                                                        "No test configuration file found"};
}

void detect_autotools(Project& project) {
  const ProjectFiles& files = project.files;
  if (!files.has_any("configure configure.ac configure.in")) return;
  const bool uses_automake = files.has_any("Makefile.am GNUmakefile.am");
  std::string rules;
  for (const auto path : files.ending_in(".am")) rules += files.text(path);
  const Makefile plain(files.text_of("Makefile.in GNUmakefile.in Makefile.am"));
  const bool has_harness = uses_automake && has_text(rules, "TESTS");
  const bool has_check = has_harness || (uses_automake && has_any_of(rules, "check-local check:"));
  const std::string_view target = has_check       ? "check"
                                  : uses_automake ? plain.first_of("test tests")
                                                  : plain.test_target();
  if (target.empty()) return;
  project.begin("autotools");
  project.add_stage("configure", configure_command(files, uses_automake)).patterns.missing = {
      "possibly undefined macro", "'LIBTOOL' is undefined", "Can't exec \"",
      "configure: error: ", "syntax error near unexpected token `PKG_"};
  // Stale objects are removed, since `make -B` would configure again without end.
  const std::string build =
      concat(project.options.has_build_output ? "make clean && " : "", "make");
  project.add_stage("build", build).patterns.missing = {kMakeLacksProgram};
  add_make_test(project, "make", target);
  if (!has_harness) return;
  Stage& test = project.checks.stages.back();
  test.runner = "automake";
  test.takes_arguments = true;
  test.patterns.no_tests.emplace_back("# PASS:  0");
  for (int digit = 1; digit <= 9; ++digit) {
    test.patterns.some_tests.push_back(concat("# PASS:  ", digit));
  }
}

void detect_make(Project& project) {
  const Makefile& makefile = project.makefile;
  std::string command = make_command(project);
  std::string_view target = makefile.test_target();
  for (const char* folder : {"test", "tests"}) {
    if (!target.empty()) break;
    const Makefile inner(project.files.within(folder));
    target = inner.test_target().empty() ? inner.first_of("run") : inner.test_target();
    if (!target.empty()) command += concat(" --no-print-directory -C ", folder);
  }
  if (target.empty()) return;
  project.begin("make");
  if (project.files.has("configure")) project.add_advisory("configure", "./configure");
  add_default_goal(project, makefile);
  add_make_test(project, command, target);
  const auto add = [&](const char* name, std::string_view targets) {
    if (const auto found = makefile.first_of(targets); !found.empty()) {
      project.add_advisory(name, concat("make ", found)).patterns.missing = {kMakeLacksProgram};
    }
  };
  add("lint", "lint");
  add("format", "format-check check-format fmt-check");
}

void detect_make_program(Project& project) {
  const std::string_view program = project.makefile.test_program();
  if (program.empty() || !has_tests_that_assert(project.files)) return;
  project.begin("make");
  project.add_stage("build", concat("make -B ", program)).patterns.missing = {kMakeLacksProgram};
  project.add_test(concat("./", program));
}

void detect_cmake_programs(Project& project) {
  if (!project.files.has("CMakeLists.txt")) return;
  const BuildCalls calls(project.files, "CMakeLists.txt .cmake");
  std::set<std::string> programs;
  for (const Strings& call : calls.of("add_executable")) {
    if (!call.empty() && is_test_program(call[0])) programs.insert(call[0]);
  }
  if (programs.empty() || !has_tests_that_assert(project.files)) return;
  add_cmake_build(project, calls);
  // An option may have left some of them out of the build.
  const std::string run =
      concat("# run each test program\nran=; for name in",
             as_arguments({programs.begin(), programs.end()}),
             "; do\nprogram=$(find .cordon-build -type f -name \"$name\" | head -n 1)\n"
             "[ -n \"$program\" ] || continue\nran=1; \"$program\" || exit\ndone\n"
             "[ -n \"$ran\" ] || echo 'No test program was built'");
  project.add_test(run).patterns.no_tests = {"No test program was built"};
}

}  // namespace cordon::verify
