#include "verify/detect/makefile.hpp"

#include "verify/baseline/build_files.hpp"

namespace cordon::verify {
namespace {

constexpr std::string_view kTestTargets =
    "test check tests run-tests run_tests runtests run-test run_test runtest unittest unit-test "
    "test-unit";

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
    const size_t first = std::min(line.find_first_not_of(": \t", colon), end);
    for (const auto name : split(line.substr(0, colon), ' ')) {
      current = &rules_[std::string(trim(name))];
      if (first < end && contains(split(kTestTargets, ' '), trim(name)))
        current->prerequisites += concat(line.substr(first, end - first), " ");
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

bool Makefile::only_builds(std::string_view target) const {
  const Rule& rule = rules_.find(target)->second;
  if (rule.recipe.empty()) {  // make has rules of its own for these
    return std::ranges::any_of(split(".o .c .cc .cpp", ' '), [&](auto ending) {
      return contains(words_in(rule.prerequisites, "._-/"), concat(target, ending));
    });
  }
  return std::ranges::all_of(split(rule.recipe, '\n'), [](std::string_view line) {
    const auto words = words_in(line, "+");
    return !words.empty() && is_one_of(words[0], "CC CXX LD LINK cc c++ gcc g++ clang clang++") &&
           !has_any_of(line, "&& ;") && has_text(line, " -o");
  });
}

std::string_view Makefile::test_target() const {
  for (const auto target : split(kTestTargets, ' ')) {
    const auto rule = rules_.find(target);
    if (rule == rules_.end() || only_builds(target)) continue;
    // The sandbox has no engine, and the tests may be there to find without one.
    const std::string& recipe = rule->second.recipe;
    if (!recipe.starts_with("docker") && !recipe.starts_with("podman")) return target;
  }
  return {};
}

std::string_view Makefile::test_program() const {
  for (const auto target : split(kTestTargets, ' ')) {
    if (!rules_.contains(target) || !only_builds(target)) continue;
    const std::string& recipe = rules_.find(target)->second.recipe;
    if (recipe.empty() || has_text(recipe, "$@") || contains(words_in(recipe, "._-/"), target))
      return target;
  }
  return {};
}

std::string Makefile::whole_test_recipe() const {
  const auto rule = rules_.find(test_target());
  return rule == rules_.end() || !rule->second.prerequisites.empty() ? "" : rule->second.recipe;
}

}  // namespace cordon::verify
