// Perl, with prove.
#include <set>

#include "verify/detect/detect.hpp"

namespace cordon::verify {
namespace {

// A module that fails to load is a missing dependency only if the project says that it needs it.
Strings locate_errors(const ProjectFiles& files) {
  constexpr size_t kMost = 2000;
  const std::string text =
      files.text_of("cpanfile Makefile.PL Build.PL dist.ini META.json META.yml");
  std::set<std::string> errors{"you may need to install the Test::",
                               "you may need to install the Test2::"};
  for (std::string_view name : words_in(text, "_:")) {
    while (name.ends_with(':')) name.remove_suffix(1);
    if (name.empty() || errors.size() > kMost) continue;
    Strings parts;
    for (const auto part : split(name, ':')) parts.emplace_back(part);
    if (!files.has(concat("lib/", join(parts, "/"), ".pm"))) {
      errors.insert(concat("you may need to install the ", name, " module"));
    }
  }
  return {errors.begin(), errors.end()};
}

}  // namespace

void detect_perl(Project& project) {
  const ProjectFiles& files = project.files;
  const ProjectFiles folder = files.within("t");
  const auto tests = folder.ending_in(".t");
  const bool has_builder = files.has_any("Makefile.PL Build.PL");
  if (tests.empty() && !(has_builder && files.has("test.pl"))) return;
  const bool has_manifest = has_builder || files.has_any("cpanfile dist.ini");
  if (!has_manifest && (project.has_other_tests || !project.makefile.test_target().empty())) return;
  project.begin("perl",
                "export PERL_MM_USE_DEFAULT=1 PERL_USE_UNSAFE_INC=1 "
                "PERL5LIB=\"$HOME/.cordon-perl/lib/perl5${PERL5LIB:+:$PERL5LIB}\"");
  if (has_manifest && project.ask_to_fetch()) {
    project.add_setup("cpanm --notest --local-lib ~/.cordon-perl --installdeps . || true");
  }
  const Strings missing = locate_errors(files);
  const bool needs_build = has_builder && (!files.has_folder("lib") || files.has_folder("share") ||
                                           !files.ending_in(".xs .pm.PL _pm.PL").empty());
  if (needs_build) {
    const char* build =
        files.has("Makefile.PL") ? "perl Makefile.PL && make" : "perl Build.PL && ./Build";
    project.add_stage("build", build).patterns.missing = missing;
  }
  if (tests.empty()) {
    project.add_test(needs_build ? "perl -Mblib test.pl" : "perl -Ilib test.pl").patterns.missing =
        missing;
    return;
  }
  // MakeMaker runs only t/*.t unless it is told more. Deeper files may be data, or for authors.
  const std::string builder = files.text_of("Makefile.PL Build.PL");
  const bool is_flat =
      has_builder && !has_any_of(builder, "t/*/ recursive RECURSIVE Module::Build::Tiny") &&
      std::ranges::any_of(tests, [](auto path) { return folder_of(path).empty(); }) &&
      std::ranges::none_of(tests, [&](auto path) {
        return !folder_of(path).empty() && has_text(builder, concat("t/", folder_of(path), "/"));
      });
  OutputPatterns& test =
      project
          .add_test(concat("prove ", needs_build ? "-b" : "-l", is_flat ? "" : " -r", " t"),
                    "prove")
          .patterns;
  test.missing = missing;
  test.no_tests = {"Result: NOTESTS"};
}

}  // namespace cordon::verify
