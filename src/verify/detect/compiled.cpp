#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

void detect_maven(Project& project) {
  project.begin("maven");
  const std::string maven = project.files.has("mvnw") ? "sh mvnw -B" : "mvn -B";
  const Strings missing{"in offline mode", "Could not resolve dependencies", "Failed to fetch"};
  // Surefire fetches its own parts only when it runs, so it runs, on a group with no tests in it.
  if (project.options.setup_is_online) {
    project.add_setup(maven + " -q test -Dgroups=java.lang.Void -DfailIfNoTests=false || true");
  }
  project.add_stage("build", maven + " -o -q test-compile").missing = missing;
  OutputPatterns& test = project.add_stage("test", maven + " -o test");
  test.missing = missing;
  test.no_tests = {"No tests to run", "Tests run: 0,"};
  for (int digit = 1; digit <= 9; ++digit) test.some_tests.push_back(concat("Tests run: ", digit));
}

void detect_gradle(Project& project) {
  project.begin("gradle");
  const std::string gradle = concat(project.files.has("gradlew") ? "sh gradlew" : "gradle",
                                    " --no-daemon --no-build-cache --console=plain");
  const Strings missing{"No cached version", "offline mode", "UnknownHostException",
                        "was not found in any of the following sources"};
  if (project.options.setup_is_online) {
    project.add_setup(gradle + " test --test-dry-run || " + gradle + " testClasses || true");
  }
  project.add_stage("build", gradle + " --offline testClasses").missing = missing;
  OutputPatterns& test = project.add_stage("test", gradle + " --offline cleanTest test");
  test.missing = missing;
  test.no_tests = {":test NO-SOURCE"};
  test.some_tests = {":test\n"};
}

}  // namespace

void detect_cargo(Project& project) {
  const auto manifest = project.files.read("Cargo.toml");
  if (!manifest) return;
  project.begin("cargo");
  // A manifest that cannot be read is the build's to report.
  project.add_setup(
      concat("cargo tree --offline --workspace >/dev/null 2>&1 ||\n"
             "! cargo metadata --offline --no-deps >/dev/null 2>&1 ||\ncargo fetch",
             project.options.setup_is_online ? "" : " --offline"));
  project.add_stage("build", "cargo build --offline --workspace --all-targets").missing = {
      "is not installed", "rustup could not choose", "could not download file"};
  OutputPatterns& test = project.add_stage("test", "cargo test --offline --workspace");
  test.no_tests = {"running 0 tests"};
  for (int digit = 1; digit <= 9; ++digit) test.some_tests.push_back(concat("running ", digit));
  const Strings missing{"no such command", "no such subcommand", "is not installed"};
  if (project.files.has_any("clippy.toml .clippy.toml") || has_text(*manifest, "lints.clippy") ||
      project.uses("cargo clippy")) {
    project.add_stage("lint", "cargo clippy --offline --workspace").missing = missing;
  }
  if (project.files.has_any("rustfmt.toml .rustfmt.toml") || project.uses("cargo fmt")) {
    project.add_stage("format", "cargo fmt --all --check").missing = missing;
  }
}

void detect_go(Project& project) {
  if (!project.files.has("go.mod")) return;
  project.begin("go");
  if (has_text(project.files.text_of("go.mod"), "require")) {
    project.add_setup(concat("GOPROXY=off go list -deps -test ./... >/dev/null 2>&1 ||\n",
                             project.options.setup_is_online ? "" : "GOPROXY=off ",
                             "go mod download"));
  }
  project.add_stage("build", "GOPROXY=off go build -buildvcs=false -o /dev/null ./...").missing = {
      "toolchain not available", "requires go >=", "module requires Go"};
  OutputPatterns& test = project.add_stage("test", "GOPROXY=off go test -count=1 ./...");
  test.no_tests = {"[no test files]", "[no tests to run]"};
  for (int digit = 0; digit <= 9; ++digit) test.some_tests.push_back(concat(digit, "s\n"));
  const bool has_linter = project.files.has_any(".golangci.yml .golangci.yaml .golangci.toml");
  project.add_stage("lint",
                    has_linter ? "GOPROXY=off golangci-lint run" : "GOPROXY=off go vet ./...");
  if (project.uses("gofmt") || project.uses("go fmt")) {
    // The pipe would hide that gofmt is missing.
    project.add_stage(
        "format",
        "echo package p | gofmt >/dev/null && ! gofmt -l . | grep -vE '(^|/)(vendor|testdata)/'");
  }
}

void detect_java(Project& project) {
  if (project.files.has("pom.xml")) return detect_maven(project);
  if (project.files.has_any("build.gradle build.gradle.kts settings.gradle settings.gradle.kts")) {
    detect_gradle(project);
  }
}

void detect_meson_or_cmake(Project& project) {
  const bool online = project.options.setup_is_online;
  // The build folder is removed first, so that the tree cannot bring its own.
  const std::string fresh = "rm -rf .cordon-build && ";
  if (has_text(project.files.text_of("meson.build"), "project")) {
    project.begin("meson");
    if (online && project.files.has_folder("subprojects"))
      project.add_setup("meson subprojects download");
    project.add_stage("configure", fresh + "meson setup --wrap-mode=nodownload .cordon-build")
        .missing = {"ERROR: Dependency", "ERROR: Unknown compiler",
                    "subproject downloading is disabled"};
    project.add_stage("build", "meson compile -C .cordon-build");
    project.add_stage("test", "meson test -C .cordon-build --print-errorlogs").no_tests = {
        "No tests defined"};
  } else if (project.files.has("CMakeLists.txt")) {
    project.begin("cmake");
    project.add_stage("configure", fresh + "cmake -S . -B .cordon-build").missing = {
        "  Could NOT find", "Could not find a package configuration", "COMPILER could be found",
        "Could not resolve host"};
    project.add_stage("build",
                      "cmake --build .cordon-build --parallel \"$(nproc || sysctl -n hw.ncpu)\"");
    project.add_stage("test", "cd .cordon-build && ctest --output-on-failure").no_tests = {
        "No tests were found", "No test configuration file found"};
  }
}

void detect_make(Project& project) {
  if (!project.files.has_any("GNUmakefile makefile Makefile")) return;
  const auto first_of = [&](std::string_view targets) {
    for (const auto target : split(targets, ' ')) {
      if (project.has_make_target(target)) return target;
    }
    return std::string_view();
  };
  const std::string_view test = first_of("test check tests");
  // Beside another kind of project a Makefile mostly wraps its tool.
  const auto& found = project.checks.stages;
  const auto runs_tests = [](const Stage& stage) { return stage.patterns.runs_tests; };
  if (!found.empty() && (test.empty() || std::ranges::any_of(found, runs_tests))) return;
  project.begin("make");
  // Make goes by time stamps, which say nothing in a tree that brings compiled files along.
  const std::string make = project.options.has_build_output ? "make -B" : "make";
  const auto add = [&](const char* name, std::string_view target) {
    project.add_stage(name, concat(make, target.empty() ? "" : " ", target)).missing = {
        "] Error 127"};
  };
  add("build", "");
  if (!test.empty()) add("test", test);
  if (project.has_make_target("lint")) add("lint", "lint");
  if (const auto format = first_of("format-check check-format fmt-check"); !format.empty()) {
    add("format", format);
  }
}

}  // namespace cordon::verify
