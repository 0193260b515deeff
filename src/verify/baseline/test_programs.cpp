#include "verify/baseline/test_programs.hpp"

#include <fnmatch.h>

#include "verify/baseline/build_files.hpp"

namespace cordon::verify {
namespace {

Strings words_in(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace_if(
      spaced,
      [](char byte) { return contains(std::string_view("\t\r\n$(){}[]\"';:,=|&<>@"), byte); }, ' ');
  const auto words = split(spaced, ' ');
  return {words.begin(), words.end()};
}

// Returns the path that a word of a build file stands for, be it a source, an object or a program.
std::string stem_in(const std::string& folder, std::string_view word) {
  if (is_source(word)) word = word.substr(0, word.rfind('.'));
  return normal_path(concat("/", folder, "/", word)).substr(1);
}

// Leads from each target and each variable of a Makefile to the words that it mentions.
struct MakeWords {
  explicit MakeWords(std::string_view text) {
    Strings subjects;
    bool continues = false;
    for (const auto raw : split(text, '\n')) {
      std::string_view line = raw.substr(0, raw.find('#'));
      const size_t sign = line.find_first_of(":=");
      if (!continues && !line.starts_with('\t') && sign != kNotFound) {
        std::string_view names = line.substr(0, sign);
        if (names.ends_with('+') || names.ends_with('?')) names.remove_suffix(1);
        subjects = words_in(names);
        subjects.resize(std::min(subjects.size(), kMostSubjects));
        const bool is_rule = line.substr(sign, 3).find('=') == kNotFound;
        if (is_rule && goal.empty() && !subjects.empty() && !names.starts_with('.') &&
            !contains(names, '%'))
          goal = subjects[0];
        line.remove_prefix(sign);
      }
      continues = trim(raw).ends_with('\\');
      for (const auto& word : words_in(line)) {
        for (const auto& subject : subjects) mentions[subject].insert(word);
      }
    }
  }

  // It does not go on through the words that are in `seen` already.
  Strings reach(Strings pending, std::set<std::string> seen) const {
    Strings found;
    while (!pending.empty()) {
      const std::string word = std::move(pending.back());
      pending.pop_back();
      if (!seen.insert(word).second) continue;
      found.push_back(word);
      if (const auto more = mentions.find(word); more != mentions.end())
        pending.insert(pending.end(), more->second.begin(), more->second.end());
    }
    return found;
  }

  static constexpr size_t kMostSubjects = 16;
  std::map<std::string, std::set<std::string>> mentions;
  std::string goal;
};

bool has_stem(const Paths& stems, const std::string& stem) {
  return stems.contains(stem) || std::ranges::any_of(stems, [&](const std::string& pattern) {
           return contains(pattern, '*') &&
                  fnmatch(pattern.c_str(), stem.c_str(), FNM_PATHNAME) == 0;
         });
}

}  // namespace

void TestPrograms::add_makefile(const std::string& folder, std::string_view text) {
  const MakeWords make(text);
  for (const auto& word : make.reach({"check", "test", "tests"}, {}))
    for_tests_.insert(stem_in(folder, word));
  for (const auto& word : make.reach({make.goal, "all", "install"}, {"check", "test", "tests"}))
    for_product_.insert(stem_in(folder, word));
}

void TestPrograms::add_automake(const std::string& folder, std::string_view text) {
  const MakeWords make(text);
  for (const auto& variable : make.mentions) {
    const std::string& name = variable.first;
    const bool is_check = name.starts_with("check_") || name == "TESTS";
    if (name.ends_with("_SOURCES") || name.ends_with("_LDADD")) continue;
    if (!is_check && !has_any_of(name, "_PROGRAMS LIBRARIES")) continue;
    for (std::string program : make.reach({name}, {})) {
      if (name == "TESTS") scripts_.insert(stem_in(folder, program));
      // A program that is in TESTS and is not made for them may be the product.
      Paths& stems = is_check ? for_tests_ : for_product_;
      stems.insert(stem_in(folder, program));
      std::ranges::replace_if(
          program, [](char byte) { return contains("-./", byte); }, '_');
      for (const auto& word : make.reach({program + "_SOURCES"}, {}))
        stems.insert(stem_in(folder, word));
    }
  }
}

void TestPrograms::add_cmake_or_meson(const std::string& folder, std::string_view text) {
  std::map<std::string, Strings> programs;
  std::set<std::string> tested, installed;
  for (const auto call : split(text, ')')) {
    const size_t open = call.find('(');
    const Strings before = words_in(call.substr(0, open));
    if (open == kNotFound || before.empty()) continue;
    const Strings words = words_in(call.substr(open));
    const std::string function = lowercase(before.back());
    if (words.empty()) continue;
    if (function == "add_test" || function == "test" || function.ends_with("discover_tests")) {
      tested.insert(words.begin(), words.end());
      // Meson can make the program in the same call.
      if (contains(words, "executable")) programs[words[0]] = words;
    } else if (function.ends_with("executable") && !contains(words, "install")) {
      programs[function == "executable" && before.size() > 1 ? before[before.size() - 2]
                                                             : words[0]] = words;
    } else if (function == "install") {
      installed.insert(words.begin(), words.end());
    } else if (function.ends_with("library") || function == "executable") {
      for (const auto& word : words) for_product_.insert(stem_in(folder, word));
    }
  }
  for (const auto& [name, words] : programs) {
    Paths& stems =
        tested.contains(name) && !installed.contains(name) ? run_by_tests_ : for_product_;
    for (const auto& word : words) stems.insert(stem_in(folder, word));
  }
}

TestPrograms::Role TestPrograms::role_of(const std::string& path, const ProjectFiles& base) const {
  if (!base.has(path)) return kCode;
  if (!is_source(path)) return scripts_.contains(path) ? kTest : kCode;
  const std::string stem = stem_in("", path);
  const bool is_only_for_tests = has_stem(for_tests_, stem);
  if ((!is_only_for_tests && !has_stem(run_by_tests_, stem)) || has_stem(for_product_, stem))
    return kCode;
  const std::string text = base.read(path).value_or("");
  if (has_any_of(text, "\nTEST( \nTEST_F( \nTEST_CASE( \nSTART_TEST(")) return kTest;
  if (!has_text(text, "main(") && !has_text(text, "main (")) return kCode;
  if (!is_only_for_tests) return has_any_of(lowercase(text), "assert") ? kEither : kCode;
  // Without another product, this program may be the one that is under test.
  const auto is_product = [&](std::string_view other) {
    return is_source(other) && for_product_.contains(stem_in("", other));
  };
  return std::ranges::any_of(base.paths(), is_product) ? kTest : kEither;
}

}  // namespace cordon::verify
