#include "verify/detect/commands.hpp"

#include <array>
#include <utility>

#include "base/path.hpp"
#include "verify/detect/project_files.hpp"

namespace cordon::verify {
namespace {

struct Wrapper {
  std::string_view words;
  std::string_view options_with_value;
};

constexpr std::string_view kCoverageOptions =
    "-r --reporter -x --exclude -n --include --lines --branches --functions --statements "
    "--require -o --reports-dir --report-dir --temp-dir";

constexpr std::array<Wrapper, 15> kWrappers{{
    {"env", "-u"},
    {"cross-env", ""},
    {"exec", ""},
    {"npx", "-p --package"},
    {"bunx", ""},
    {"pnpm exec", ""},
    {"nyc", kCoverageOptions},
    {"c8", kCoverageOptions},
    {"uv run", "--with --group --extra --python -p"},
    {"poetry run", ""},
    {"pipenv run", ""},
    {"pdm run", ""},
    {"coverage run", "--source --rcfile --include --omit"},
    {"python -m", ""},
    {"bundle exec", ""},
}};

std::string program_name(const std::string& word) {
  const std::string_view name = base_name(word);
  if (name.starts_with("python") && name.find_first_not_of("0123456789.", 6) == kNotFound) {
    return "python";
  }
  return has_any_of(word, "node_modules/.bin/ vendor/bin/ venv/bin/") ? std::string(name) : word;
}

// Returns where the command starts that a wrapper at `at` runs, or else `at`.
size_t after_wrapper(const Strings& words, size_t at) {
  if (has_text(words[at], "=")) return at + 1;
  const std::string program = program_name(words[at]);
  for (const Wrapper& wrapper : kWrappers) {
    const auto own = split(wrapper.words, ' ');
    size_t next = at + own.size();
    if (own[0] != program || next >= words.size() || (own.size() > 1 && own[1] != words[at + 1])) {
      continue;
    }
    while (next < words.size() && words[next].starts_with('-')) {
      next += is_one_of(words[next], wrapper.options_with_value) ? 2 : 1;
    }
    return next;
  }
  return at;
}

}  // namespace

ShellLine parse_shell_line(std::string_view line) {
  ShellLine parsed{.commands = {{}}};
  bool in_word = false;
  char quote_sign = 0;
  const auto add = [&](std::string_view text) {
    if (!std::exchange(in_word, true)) parsed.commands.back().emplace_back();
    parsed.commands.back().back() += text;
  };
  for (size_t at = 0; at < line.size(); ++at) {
    const char sign = line[at];
    if (sign == '\\' && quote_sign != '\'' && at + 1 < line.size()) {
      add(line.substr(++at, 1));
    } else if (sign == quote_sign || (quote_sign == 0 && (sign == '"' || sign == '\''))) {
      quote_sign = quote_sign == 0 ? sign : '\0';
      add("");
    } else if (quote_sign != 0 || !contains(std::string_view(" \t\n;&|()<>`#"), sign)) {
      add(line.substr(at, 1));
    } else {
      in_word = false;
      if (sign == ' ' || sign == '\t') continue;
      const bool is_and = line.substr(at, 2) == "&&";
      parsed.is_plain &= is_and;
      at += is_and ? 1 : 0;
      if (!parsed.commands.back().empty()) parsed.commands.emplace_back();
    }
  }
  if (parsed.commands.back().empty()) parsed.commands.pop_back();
  return parsed;
}

Strings without_wrappers(Strings words) {
  size_t at = 0;
  for (size_t next = 0; at < words.size() && (next = after_wrapper(words, at)) != at;) at = next;
  words.erase(words.begin(), words.begin() + static_cast<ptrdiff_t>(std::min(at, words.size())));
  if (!words.empty()) words[0] = program_name(words[0]);
  return words;
}

std::string as_arguments(const Strings& words) {
  std::string text;
  for (const auto& word : words) text += " " + shell_quote(word);
  return text;
}

}  // namespace cordon::verify
