// Ruby, with RSpec, or with Minitest or test-unit.
#include <set>

#include "base/path.hpp"
#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

// Bundler refuses to start while any gem is missing, even a linter. The tests then run without it.
std::string ruby_environment(const Project& project) {
  if (!project.files.has_any("Gemfile gems.rb")) return "";
  return concat("[ -d vendor/bundle ] && export BUNDLE_PATH=vendor/bundle; ",
                project.options.setup_is_online
                    ? "export GEM_PATH=\"$(ruby -e 'print Gem.path.join(\":\")')\" "
                      "GEM_HOME=\"$HOME/.cordon-gems\" PATH=\"$HOME/.cordon-gems/bin:$PATH\"; "
                    : "",
                "bundled=; bundle check >/dev/null 2>&1 && bundled='bundle exec'");
}

// A file that fails to load is a missing dependency only if it belongs to a gem that is declared.
Strings load_errors(const ProjectFiles& files) {
  constexpr size_t kMost = 1000;
  std::string text = files.text_of("Gemfile gems.rb");
  for (const auto path : files.ending_in(".gemspec")) text += files.text(path);
  std::set<std::string> names{"bundler", "minitest", "rake", "rspec", "test/unit"};
  const auto add = [&](std::string_view gem) {
    const std::string first(gem.substr(0, gem.find_first_of("-_")));
    const bool is_own = files.has(concat("lib/", first, ".rb")) || files.has_folder("lib/" + first);
    if (names.size() > kMost || first == "test") return;
    names.insert(is_own ? std::string(gem) : first);
    if (gem.starts_with("active")) names.insert(concat("active_", gem.substr(6)));
  };
  for (const auto line : split(text, '\n')) {
    const auto words = words_in(line, "-_");
    for (size_t i = 0; i + 1 < words.size(); ++i) {
      if (words[i] != "gem" && !words[i].ends_with("_dependency")) continue;
      const size_t name = words[i + 1] == "q" && i + 2 < words.size() ? i + 2 : i + 1;  // %q<name>
      if (!words[name].starts_with("add_") && !has_text(line, "=")) add(words[name]);
      if (words[i] == "gem" && i == 0 && has_text(line, "gem ")) add(words[name]);
    }
  }
  Strings errors{"Bundler::GemNotFound",         "Gem::MissingSpec",
                 "Could not find gem",           "in locally installed gems",
                 "Bundler::RubyVersionMismatch", "Bundler::GitError"};
  for (const auto& name : names) {
    if (!files.has(concat("lib/", name, ".rb")))
      errors.push_back("cannot load such file -- " + name);
  }
  return errors;
}

void add_test_files(Project& project, const std::vector<std::string_view>& tests) {
  const ProjectFiles& files = project.files;
  const std::string rakefile = files.text_of("Rakefile rakefile Rakefile.rb");
  std::string run =
      "$bundled ruby -Ilib -Itest -Ispec -e "
      "'Dir[\"{test,spec}/**/{test_*,*_test,*_spec,spec_*}.rb\"]"
      ".sort.each { |file| require \"./#{file}\" }' -- $TESTOPTS";
  if (files.has("bin/rails")) {
    run = "ruby bin/rails test $TESTOPTS";
  } else if (has_any_of(rakefile, "TestTask Hoe.") || has_text(rakefile, "task :test")) {
    // A Rakefile does not load without the gems of all its tasks.
    run =
        concat("if $bundled rake -P 2>/dev/null | grep -qx 'rake test'; then $bundled rake test\n",
               "else ", run, "; fi");
  }
  Stage& test = project.add_test(run);
  const auto uses_minitest = [&](auto path) {
    return has_text(files.text(path), "minitest/autorun");
  };
  if (files.has("bin/rails") || std::ranges::any_of(tests, uses_minitest)) test.runner = "minitest";
  test.patterns.no_tests = {"\n0 runs, 0 assertions", "\n0 tests, 0 assertions"};
}

}  // namespace

void detect_ruby(Project& project) {
  const ProjectFiles& files = project.files;
  bool has_specs = false, has_tests = false, has_minitest_specs = false;
  std::vector<std::string_view> sources;
  for (const auto path : files.ending_in(".rb")) {
    const bool is_spec = path.starts_with("spec/");
    if (!is_spec && !path.starts_with("test/")) continue;
    sources.push_back(path);
    const std::string_view name = base_name(path);
    has_specs |= is_spec && name.ends_with("_spec.rb");
    has_tests |= !is_spec && !has_text(name, "helper") && has_any_of(name, "test spec");
    has_minitest_specs = has_minitest_specs || (is_spec && has_text(files.text(path), "minitest/"));
  }
  if (!has_specs && !has_tests) return;
  const bool has_manifest =
      files.has_any("Gemfile gems.rb Rakefile .rspec") || !files.ending_in(".gemspec").empty();
  if (!has_manifest && (project.has_other_tests || !project.makefile.test_target().empty())) return;
  project.begin("ruby", ruby_environment(project));
  if (files.has_any("Gemfile gems.rb") && project.ask_to_fetch()) {
    project.add_setup("[ -n \"$bundled\" ] || bundle install || true");
  }
  if (has_text(files.text("Rakefile"), "ExtensionTask") && files.has_folder("ext")) {
    project.add_stage("build", "$bundled rake compile").patterns.missing = {
        "cannot load such file", "can't find header files"};
  }
  if (has_specs && (files.has(".rspec") || !has_minitest_specs)) {
    project.add_test("$bundled rspec", "rspec").patterns.no_tests = {"No examples found"};
  } else {
    add_test_files(project, sources);
  }
  project.checks.stages.back().patterns.missing = load_errors(files);
  if (files.has(".rubocop.yml")) project.add_advisory("lint", "$bundled rubocop");
}

}  // namespace cordon::verify
