// Languages whose own tool builds and tests a project: Rust, Go, Java and Zig.
#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

void detect_maven(Project& project) {
  project.begin("maven");
  const std::string maven = project.files.has("mvnw") ? "sh mvnw -B" : "mvn -B";
  const Strings missing{"in offline mode",         "Could not resolve dependencies",
                        "Failed to fetch",         "UnknownHostException",
                        "invalid target release:", "error: release version"};
  // Surefire fetches its own parts only when it runs, so it runs, on a group with no tests in it.
  if (project.ask_to_fetch()) {
    project.add_setup(maven + " -q test -Dgroups=java.lang.Void -DfailIfNoTests=false || true");
  }
  project.add_stage("build", maven + " -o -q test-compile").patterns.missing = missing;
  OutputPatterns& test = project.add_test(maven + " -o test", "maven").patterns;
  test.missing = missing;
  test.no_tests = {"No tests to run", "Tests run: 0,"};
  for (int digit = 1; digit <= 9; ++digit) test.some_tests.push_back(concat("Tests run: ", digit));
}

void detect_gradle(Project& project) {
  project.begin("gradle");
  const std::string gradle = concat(project.files.has("gradlew") ? "sh gradlew" : "gradle",
                                    " --no-daemon --no-build-cache --console=plain");
  const Strings missing{"No cached version", "offline mode", "UnknownHostException",
                        "was not found in any of the following sources",
                        "Cannot find a Java installation"};
  if (project.ask_to_fetch()) {
    project.add_setup(gradle + " test --test-dry-run || " + gradle + " testClasses || true");
  }
  project.add_stage("build", gradle + " --offline testClasses").patterns.missing = missing;
  OutputPatterns& test = project.add_test(gradle + " --offline cleanTest test", "gradle").patterns;
  test.missing = missing;
  test.no_tests = {":test NO-SOURCE"};
  test.some_tests = {":test\n"};
}

bool has_rust_tests(const ProjectFiles& files) {
  return std::ranges::any_of(files.ending_in(".rs"), [&](auto path) {
    return path.starts_with("tests/") || has_any_of(files.text(path), "test] cfg(test) ```");
  });
}

}  // namespace

void detect_cargo(Project& project) {
  const auto manifest = project.files.read("Cargo.toml");
  if (!manifest) return;
  if (!project.makefile.test_target().empty() && !has_rust_tests(project.files)) return;
  project.begin("cargo");
  const bool online = project.options.setup_is_online;
  const char* scope =
      has_text(*manifest, "default-members") ? " --offline" : " --offline --workspace";
  // A manifest that cannot be read is the build's to report.
  const std::string fetch = concat("cargo tree", scope, " >/dev/null 2>&1 ||\n",
                                   "! cargo metadata --offline --no-deps >/dev/null 2>&1 ||\n",
                                   "cargo fetch", online ? "" : " --offline");
  project.add_setup(fetch).only_checks = !online;
  project.add_stage("build", concat("cargo test --no-run", scope)).patterns.missing = {
      "is not installed",       "rustup could not choose", "could not download file",
      "requires rustc",         "linker `cc` not found",   "pkg-config search path",
      "--offline was specified"};
  OutputPatterns& test = project.add_test(concat("cargo test", scope), "cargo").patterns;
  test.no_tests = {"running 0 tests"};
  for (int digit = 1; digit <= 9; ++digit) test.some_tests.push_back(concat("running ", digit));
  const Strings missing{"no such command", "no such subcommand", "is not installed"};
  if (project.files.has_any("clippy.toml .clippy.toml") || has_text(*manifest, "lints.clippy") ||
      project.uses("cargo clippy")) {
    project.add_advisory("lint", concat("cargo clippy", scope)).patterns.missing = missing;
  }
  if (project.files.has_any("rustfmt.toml .rustfmt.toml") || project.uses("cargo fmt")) {
    project.add_advisory("format", "cargo fmt --all --check").patterns.missing = missing;
  }
}

void detect_go(Project& project) {
  const auto is_test = [](auto path) { return path.ends_with("_test.go"); };
  if (!project.files.has("go.mod") || std::ranges::none_of(project.files.paths(), is_test)) return;
  project.begin("go");
  const bool online = project.options.setup_is_online;
  if (has_text(project.files.text("go.mod"), "require")) {
    const std::string fetch = concat("GOPROXY=off go list -deps -test ./... >/dev/null 2>&1 ||\n",
                                     online ? "" : "GOPROXY=off ", "go mod download");
    project.add_setup(fetch).only_checks = !online;
  }
  // It compiles every package, so a build before it would only do that twice.
  OutputPatterns& test = project.add_test("GOPROXY=off go test -count=1 ./...", "go").patterns;
  test.missing = {"toolchain not available", "requires go >=", "module requires Go",
                  "invalid go version",      "C compiler \"",  "exec: \"gcc\": executable"};
  test.no_tests = {"[no test files]", "[no tests to run]"};
  for (int digit = 0; digit <= 9; ++digit) test.some_tests.push_back(concat(digit, "s\n"));
  const bool has_linter = project.files.has_any(".golangci.yml .golangci.yaml .golangci.toml");
  project.add_advisory("lint",
                       has_linter ? "GOPROXY=off golangci-lint run" : "GOPROXY=off go vet ./...");
  if (project.uses("gofmt") || project.uses("go fmt")) {
    // The pipe would hide that gofmt is missing.
    project.add_advisory(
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

void detect_zig(Project& project) {
  const ProjectFiles& files = project.files;
  if (!has_text(files.text("build.zig"), "\"test\"")) return;
  // `zig build test` says nothing when there is no test to run.
  const auto has_test = [&](auto path) {
    const std::string text = "\n" + files.text(path);
    return has_text(text, "\ntest ") || has_text(text, " test \"") || has_text(text, " test {");
  };
  if (std::ranges::none_of(files.ending_in(".zig"), has_test)) return;
  project.begin("zig");
  if (has_text(files.text("build.zig.zon"), ".url") && project.ask_to_fetch()) {
    project.add_setup("zig build --fetch");
  }
  project.add_test("zig build test", "zig").patterns.missing = {
      "unable to connect to server", "unable to discover remote git server", "NameServerFailure",
      "UnknownHostName"};
  if (project.uses("zig fmt")) project.add_advisory("format", "zig fmt --check .");
}

}  // namespace cordon::verify
