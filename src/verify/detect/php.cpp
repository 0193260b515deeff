// PHP, with Composer and PHPUnit.
#include "base/error.hpp"
#include "base/json.hpp"
#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

// Packages with one of these in their name serve no test.
constexpr std::string_view kPhpSideTools =
    "phpstan psalm phan/ codesniffer cs-fixer coding-standard phpcs phpmd parallel-lint rector "
    "laravel/pint infection phpbench coveralls security-advisories composer-normalize";

struct ComposerFile {
  bool needs_packages = false;  // for its own code
  bool wants_packages = false;  // for development, besides PHPUnit: the tests may use them
  bool has_test_script = false;
  bool uses_pest = false;
  Strings phpunit_versions;  // the major ones that it allows, if it names them
};

ComposerFile read_composer_file(const ProjectFiles& files) try {
  ComposerFile composer;
  const JsonInput document = JsonInput::parse(files.text("composer.json"), "composer.json");
  const auto scripts = document.find("scripts");
  composer.has_test_script = scripts && scripts->is_object() && scripts->find("test");
  for (const std::string_view key : {"require", "require-dev"}) {
    const auto list = document.find(key);
    if (!list || !list->is_object()) continue;
    for (const auto& [name, constraint] : list->members()) {
      composer.uses_pest |= name == "pestphp/pest";
      if (name != "phpunit/phpunit") {
        if (!has_text(name, "/")) continue;
        composer.needs_packages |= key == "require" || name == "pestphp/pest";
        composer.wants_packages |= !has_any_of(name, kPhpSideTools);
      } else if (const std::string text = constraint.text(); !has_text(text, ">")) {
        for (const auto version : words_in(text, ".")) {
          composer.phpunit_versions.push_back(concat(version.substr(0, version.find('.')), ".*"));
        }
      }
    }
  }
  return composer;
} catch (const Refusal&) {
  return {};  // Composer will say what is wrong with it
}

std::string composer_install(const Project& project, const ComposerFile& composer) {
  const bool online = project.options.setup_is_online;
  std::string install =
      concat(online ? "" : "COMPOSER_DISABLE_NETWORK=1 ", "composer install -n --no-progress");
  if (composer.needs_packages) return install;
  // A PHPUnit on PATH will do, if the project allows its version.
  const std::string allowed =
      composer.phpunit_versions.empty() ? "[0-9]*" : join(composer.phpunit_versions, "|");
  return concat("# is PHPUnit installed?\n", composer.wants_packages ? install + " && exit\n" : "",
                "case $(phpunit --version 2>/dev/null | cut -d' ' -f2) in\n", allowed,
                ") composer dump-autoload -n --dev ;;\n*) ", install,
                " || { echo 'not installed: PHPUnit ", allowed, "' >&2; exit 1; } ;;\nesac");
}

}  // namespace

void detect_php(Project& project) {
  const ProjectFiles& files = project.files;
  const bool has_settings = files.has_any("phpunit.xml phpunit.xml.dist phpunit.dist.xml");
  const bool has_composer = files.has("composer.json");
  const auto tests = files.ending_in("Test.php");
  if (!has_settings && !has_composer && (tests.empty() || project.has_other_tests)) return;
  const ComposerFile composer = has_composer ? read_composer_file(files) : ComposerFile();
  project.begin("php", "export PATH=\"$PWD/vendor/bin:$PATH\"");
  if (has_composer && !project.installed("vendor/autoload.php") &&
      !files.has("vendor/autoload.php")) {
    project.add_setup(composer_install(project, composer));
  }
  const std::string program = composer.uses_pest ? "pest" : "phpunit";
  const auto folder = std::ranges::find_if(tests, [](std::string_view path) {
    return is_one_of(path.substr(0, path.find('/')), "test tests Tests");
  });
  if (has_settings) {
    // Only the PHPUnit that Composer installs loads the project's classes by itself.
    const bool lacks_loader =
        !project.checks.setup.empty() && !composer.needs_packages &&
        !has_text(files.text_of("phpunit.xml phpunit.xml.dist phpunit.dist.xml"), "bootstrap");
    project.add_test(program + (lacks_loader ? " --bootstrap vendor/autoload.php" : ""), "phpunit");
  } else if (composer.has_test_script) {
    project.add_test("composer run-script -n test");
  } else if (folder != tests.end()) {
    project.add_test(concat(program, has_composer ? " --bootstrap vendor/autoload.php " : " ",
                            folder->substr(0, folder->find('/'))),
                     "phpunit");
  } else {
    return;
  }
  OutputPatterns& test = project.checks.stages.back().patterns;
  test.missing = {"Composer detected issues in your platform", "PHPUnit requires the"};
  if (composer.wants_packages && !project.checks.setup.empty())
    test.missing.emplace_back("\" not found");  // a class, an interface or a trait
  test.no_tests = test.no_tests_error = {"No tests executed!"};
  test.no_tests_status = 1;
}

}  // namespace cordon::verify
