#include "verify/baseline/build_files.hpp"

#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "verify/glob.hpp"

namespace cordon::verify {
namespace {

bool is_makefile(std::string_view name) {
  return lowercase(name).ends_with("makefile") ||
         (name.starts_with("Makefile.") && !is_source(name)) || name.ends_with(".mk") ||
         name.ends_with(".mak") || name.ends_with(".make");
}

bool is_gradle(std::string_view name) {
  return name.ends_with(".gradle") || name.ends_with(".gradle.kts");
}

// Any line of such a file can turn the tests off, without a word about them.
bool is_program(std::string_view name) {
  static const auto names = split(
      "CMakeLists.txt CMakePresets.json meson.build meson_options.txt meson.options pom.xml "
      "gradle.properties configure.ac justfile Justfile Taskfile.yml Rakefile BUILD.bazel .bazelrc "
      "configure configure.in Build.PL build.zig rakefile Rakefile.rb",
      ' ');
  return is_makefile(name) || is_gradle(name) || name.ends_with(".cmake") ||
         name.ends_with(".am") || name.ends_with(".rake") || name.starts_with("vite.config.") ||
         contains(names, name);
}

bool is_json_manifest(std::string_view name) {
  return name == "package.json" || name == "composer.json";
}

// Returns the words that say a line is about tests, or none if the file is no build file.
std::string_view test_words(std::string_view name) {
  if (name == "pyproject.toml" || name == "setup.cfg") {
    return "[tool.pytest tool:pytest pytest. pytest\". ini_options pytest11 coverage addopts "
           "testpaths norecursedirs python_files python_classes python_functions [tool.tox [tox: "
           "[testenv [tool.hatch.envs [tool.poe. [tool.pdm.scripts \\u";
  }
  if (name == "setup.py") return "pytest11";
  if (name == "settings.py") return "test_runner";
  if (name.ends_with(".rockspec")) return "test=";
  if (name == "go.mod") return "ignore";
  if (name == "Cargo.toml") {
    return "[[test test= harness autotests doctest default-members exclude required-features "
           "debug-assertions overflow-checks \\u";
  }
  if (is_makefile(name)) return "test check";
  return is_program(name) ? "test" : "";
}

// Each line that holds one of `words`, with what belongs to it: its section if it is a heading in
// brackets, and else the lines that are indented beneath it.
std::string blocks_with(std::string_view text, std::string_view words) {
  std::string blocks;
  bool in_section = false;
  size_t block_indent = SIZE_MAX;
  for (const auto raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(".PHONY")) continue;
    const size_t indent = raw.find_first_not_of(" \t");
    const bool named = has_any_of(lowercase(line), words);
    if (line.starts_with('[') && indent == 0) in_section = named;
    if (block_indent == SIZE_MAX || indent <= block_indent)
      block_indent = named ? indent : SIZE_MAX;
    if (in_section || block_indent != SIZE_MAX) blocks += concat(line, "\n");
  }
  return blocks;
}

std::string package_settings(std::string_view text) try {
  const JsonInput package = JsonInput::parse(text, "package.json");
  std::string settings;
  for (const auto key :
       split("scripts config workspaces jest mocha ava tap vitest c8 nyc eslintConfig autoload-dev",
             ' ')) {
    if (const auto value = package.find(key)) settings += concat(key, json_text(value->value()));
  }
  return settings;
} catch (const Refusal&) {
  return std::string(text);
}

std::string without_spaces_before_signs(std::string_view text) {
  std::string tight;  // so that "test = false" reads as the words do
  for (const char byte : text) {
    while ((byte == '=' || byte == ':') && tight.ends_with(' ')) tight.pop_back();
    tight += byte;
  }
  return tight;
}

// Returns a Cargo workspace's members and default features, without which tests are not built.
std::set<std::string> enabled_parts(std::string_view manifest) {
  std::set<std::string> parts;
  const std::string blocks =
      blocks_with(without_spaces_before_signs(manifest), "members= default=");
  for (const auto line : split(blocks, '\n')) {
    std::string words(line.substr(0, line.find('#')));
    std::ranges::replace_if(
        words, [](char byte) { return contains("[],=\"'\t", byte); }, ' ');
    for (const auto word : split(words, ' ')) parts.emplace(word);
  }
  return parts;
}

bool is_word_byte(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
         contains(std::string_view("_-+./${}"), byte);
}

// Returns the name of a source file at the start of `text`, with any quotes, or else "".
std::string_view source_at(std::string_view text) {
  const size_t quotes = text.starts_with('"') || text.starts_with('\'') ? 1 : 0;
  size_t end = quotes;
  while (end < text.size() && is_word_byte(text[end])) ++end;
  if (!is_source(text.substr(0, end))) return {};
  if (quotes != 0 && text.substr(end, 1) != text.substr(0, 1)) return {};
  return text.substr(0, end + quotes);
}

// Spells each list of sources in one way, and without those that only `file` has.
std::string with_plain_lists(std::string_view text, const char* separators, const BuildFile& file) {
  const auto skip = [](std::string_view from, const char* bytes) {
    return from.substr(std::min(from.find_first_not_of(bytes), from.size()));
  };
  std::string plain;
  while (!text.empty()) {
    if (source_at(text).empty()) {
      const size_t word = std::ranges::find_if_not(text, is_word_byte) - text.begin();
      plain += text.substr(0, std::max<size_t>(word, 1));
      text.remove_prefix(std::max<size_t>(word, 1));
      continue;
    }
    plain += "<sources";
    for (std::string_view name; !(name = source_at(skip(text, separators))).empty();) {
      const size_t quotes = is_word_byte(name[0]) ? 0 : 1;
      if (!file.is_own_source(name.substr(quotes, name.size() - 2 * quotes)))
        plain += concat(" ", name);
      text = skip(skip(text, separators).substr(name.size()), " ,");
    }
    plain += ">";
  }
  return plain;
}

bool names_a_library(std::string_view gradle_line) {
  static const auto kinds = split("implementation api compileOnly runtimeOnly", ' ');
  const size_t end = std::min(gradle_line.find_first_of(" ("), gradle_line.size());
  return contains(kinds, gradle_line.substr(0, end)) &&
         gradle_line.find_first_of(";{}$/*=") == std::string_view::npos;
}

std::string without_libraries(std::string_view pom) {
  constexpr std::string_view kEnd = "</dependency>";
  std::string rest;
  for (size_t end = 0; (end = pom.find(kEnd)) != std::string_view::npos;) {
    const std::string_view part = pom.substr(0, end + kEnd.size());
    const size_t start = std::min(part.rfind("<dependency>"), part.size());
    const bool is_plain = !has_any_of(part.substr(start), "<! --> test junit </dependencies");
    rest += part.substr(0, is_plain ? start : part.size());
    pom.remove_prefix(part.size());
  }
  return rest.append(pom);
}

// A program without what changes in the ordinary course of writing code: its own sources, the
// libraries that it uses, and blank lines.
std::string test_relevant_text(std::string_view name, const BuildFile& file) {
  std::string text = name == "pom.xml" ? without_libraries(file.text) : std::string(file.text);
  const bool is_make = is_makefile(name);
  for (size_t at = 0; is_make && (at = text.find("\\\n", at)) != std::string::npos; at += 2) {
    const size_t other = at == 0 ? std::string::npos : text.find_last_not_of('\\', at - 1);
    if ((at - other) % 2 == 1) text[at] = text[at + 1] = ' ';  // else the backslash is escaped
  }
  text = with_plain_lists(text, is_make ? " \t" : " \t\r\n,", file);
  std::string relevant;
  for (const auto line : split(text, '\n')) {
    if (trim(line).empty() || (is_gradle(name) && names_a_library(trim(line)))) continue;
    (relevant += line) += '\n';
  }
  return relevant;
}

// Returns the names in a Makefile's include lines, but for those that depend on a variable.
Strings included_by(std::string text) {
  std::ranges::replace(text, '\t', ' ');
  Strings names;
  for (const auto line : split(text, '\n')) {
    const auto words = split(trim(line.substr(0, line.find('#'))), ' ');
    if (words.empty() || !contains(split("include -include sinclude", ' '), words[0])) continue;
    for (size_t i = 1; i < words.size(); ++i) {
      const std::string_view name = words[i];
      if (!name.starts_with('/') && !has_any_of(name, "$ ..")) names.emplace_back(name);
    }
  }
  return names;
}

}  // namespace

std::map<std::string, std::string> read_makefiles(const ProjectFiles& files) {
  constexpr size_t kMostNames = 256;
  Strings names{"GNUmakefile", "makefile", "Makefile"};
  std::map<std::string, std::string> texts;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name = normal_path("/" + names[i]).substr(1);
    if (has_text(name, "*")) {
      const Globs pattern({"/" + name});
      for (const auto path : files.paths()) {
        if (names.size() < kMostNames && pattern.matches(path)) names.emplace_back(path);
      }
    } else if (auto text = texts.contains(name) ? std::nullopt : files.read(name)) {
      for (auto& more : included_by(*text)) {
        if (names.size() < kMostNames) names.push_back(std::move(more));
      }
      texts[name] = std::move(*text);
    }
  }
  return texts;
}

bool is_build_file(std::string_view name) {
  return is_json_manifest(name) || !test_words(name).empty();
}

std::string test_settings(std::string_view name, std::string_view text) {
  if (is_json_manifest(name)) return package_settings(text);
  return blocks_with(without_spaces_before_signs(text), test_words(name));
}

bool may_alter_tests(std::string_view name, const BuildFile& base, const BuildFile& change) {
  if (is_program(name)) return test_relevant_text(name, base) != test_relevant_text(name, change);
  if (test_settings(name, base.text) != test_settings(name, change.text)) return true;
  return name == "Cargo.toml" &&
         !std::ranges::includes(enabled_parts(change.text), enabled_parts(base.text));
}

bool is_source(std::string_view path) {
  static const auto extensions = split("c cc cpp cxx h hh hpp m mm s S o java f90 cu vala", ' ');
  const size_t dot = path.rfind('.');
  return dot != std::string_view::npos && contains(extensions, path.substr(dot + 1));
}

}  // namespace cordon::verify
