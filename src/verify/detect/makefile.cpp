#include "verify/detect/makefile.hpp"

#include "verify/baseline/build_files.hpp"

namespace cordon::verify {
namespace {

std::string with_lines_joined(std::string_view text) {
  std::string joined;
  for (const char sign : text) {
    if (sign == '\n' && joined.ends_with('\\')) {
      joined.back() = ' ';
    } else if (sign != '\r') {
      joined += sign;
    }
  }
  return joined;
}

}  // namespace

Makefile::Makefile(const ProjectFiles& files) {
  auto texts = read_makefiles(files);
  // Make reads only the first of these, and its first rule is the default.
  for (const char* name : {"GNUmakefile", "makefile", "Makefile"}) {
    if (const auto file = texts.extract(name)) read(file.mapped());
  }
  for (const auto& included : texts) read(included.second);
}

void Makefile::read(std::string_view text) {
  const std::string joined = with_lines_joined(text);
  Rule* current = nullptr;
  for (const auto whole : split(joined, '\n')) {
    if (whole.starts_with('\t')) {
      const size_t start = whole.find_first_not_of("\t @");
      if (current && start != kNotFound) current->recipe += concat(whole.substr(start), "\n");
      continue;
    }
    const std::string_view line = whole.substr(0, whole.find('#'));
    const size_t colon = line.find(':'), equals = line.find('=');
    if (line.starts_with(".DEFAULT_GOAL") && equals != kNotFound) {
      default_goal_ = trim(line.substr(equals + 1));
    }
    if (colon == kNotFound || equals <= colon + 2) continue;
    const size_t end = std::min(line.find(';', colon), line.size());
    const bool has_prerequisites = line.find_first_not_of(": \t", colon) < end;
    for (const auto name : split(line.substr(0, colon), ' ')) {
      current = &rules_[std::string(trim(name))];
      current->has_prerequisites |= has_prerequisites;
      if (default_goal_.empty() && !name.starts_with('.') && !has_text(name, "%")) {
        default_goal_ = trim(name);
      }
    }
    if (current && end < line.size()) current->recipe += concat(line.substr(end + 1), "\n");
  }
}

std::string_view Makefile::first_of(std::string_view targets) const {
  for (const auto target : split(targets, ' ')) {
    if (rules_.contains(target)) return target;
  }
  return {};
}

std::string_view Makefile::test_target() const {
  // Where `test` is the name of a program, another target runs it.
  const auto test = rules_.find("test");
  const bool only_builds = test != rules_.end() && split(test->second.recipe, '\n').size() == 1 &&
                           has_any_of(test->second.recipe, "$(CC) $(CXX) ${CC} ${CXX} gcc g++") &&
                           !has_any_of(test->second.recipe, "&& ;");
  if (only_builds) return first_of("check run-tests run_tests runtests run-test run_test runtest");
  return first_of("test check tests run-tests run_tests runtests unittest unit-test test-unit");
}

std::string Makefile::whole_test_recipe() const {
  const auto rule = rules_.find(test_target());
  return rule == rules_.end() || rule->second.has_prerequisites ? "" : rule->second.recipe;
}

}  // namespace cordon::verify
