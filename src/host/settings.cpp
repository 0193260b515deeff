#include "host/settings.hpp"

#include <array>

namespace cordon {
namespace {

struct Line {
  std::string_view text;  // with its continuation lines and its newline
  std::string section, key;
  std::string_view value;
};

size_t line_length(std::string_view text) {
  size_t end = text.find('\n');
  const auto continues = [&] {
    const std::string_view line = text.substr(0, end);
    return line.ends_with('\\') || line.ends_with("\\\r");
  };
  while (end != std::string_view::npos && continues()) end = text.find('\n', end + 1);
  return end == std::string_view::npos ? text.size() : end + 1;
}

template <typename Visit>
void for_each_line(std::string_view settings, Visit visit) {
  Line line;
  while (!settings.empty()) {
    line.text = settings.substr(0, line_length(settings));
    settings.remove_prefix(line.text.size());
    std::string_view rest = trim(line.text);
    if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
    if (rest.starts_with('[')) {
      const size_t quoted = rest.find("\"]");
      const size_t close =
          std::min(quoted == std::string_view::npos ? rest.find(']') : quoted + 1, rest.size() - 1);
      line.section = lowercase(rest.substr(1, close - 1));
      rest = trim(rest.substr(close + 1));
    }
    const size_t equals = std::min(rest.find('='), rest.size());
    line.key = lowercase(trim(rest.substr(0, equals)));
    line.value = trim(rest.substr(std::min(equals + 1, rest.size())));
    visit(line);
  }
}

bool holds_credential(const Line& line) {
  constexpr std::array<std::string_view, 10> kWords{"token",   "passw",  "smtppass", "secret",
                                                    "header",  "cookie", "apikey",   "api-key",
                                                    "askpass", "goauth"};
  // In these the keys are the names of crates.
  if (line.key.empty() || line.section.starts_with("patch") || line.section.starts_with("profile"))
    return false;
  if (line.section.starts_with("credential")) return true;
  // An inline TOML table carries its own keys.
  const std::string keys = line.value.starts_with('{') ? lowercase(line.text) : line.key;
  return std::any_of(kWords.begin(), kWords.end(),
                     [&](auto word) { return keys.find(word) != std::string::npos; });
}

// For ssh a user name alone is no secret; for https it is often the token.
std::string without_userinfo(std::string_view text) {
  std::string result;
  for (size_t mark = 0; (mark = text.find("://")) != std::string_view::npos;) {
    const bool is_ssh = text.substr(0, mark).ends_with("ssh");
    result += text.substr(0, mark + 3);
    text.remove_prefix(mark + 3);
    const std::string_view authority = text.substr(0, text.find_first_of("/ \t\"\n"));
    const size_t at = authority.rfind('@');
    if (at != std::string_view::npos && (!is_ssh || authority.find(':') < at)) {
      text.remove_prefix(at + 1);
    }
  }
  return result += text;
}

std::string unquote(std::string_view value) {
  std::string result;
  bool quoted = false;
  for (size_t i = 0; i < value.size(); ++i) {
    if (value[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && (value[i] == '#' || value[i] == ';')) {
      return std::string(trim(result));
    } else {
      result += value[i] == '\\' && i + 1 < value.size() ? value[++i] : value[i];
    }
  }
  return result;
}

}  // namespace

std::string without_credentials(std::string_view settings) {
  std::string result;
  for_each_line(settings, [&](const Line& line) {
    if (!holds_credential(line)) {
      result += without_userinfo(line.text);
    } else if (trim(line.text).starts_with('[')) {
      result += without_userinfo(concat("[", line.section, "]\n"));
    }
  });
  return result;
}

Strings subsections(std::string_view settings, std::string_view section) {
  Strings names;
  for_each_line(settings, [&](const Line& line) {
    const std::string_view text = trim(line.text);
    const size_t open = text.find('"');
    const size_t close = text.find("\"]");
    if (text.starts_with('[') && line.section.starts_with(section) && open < close &&
        close < text.size()) {
      names.push_back(unquote(text.substr(open, close - open + 1)));
    }
  });
  return names;
}

Strings setting_values(std::string_view settings, std::string_view section, std::string_view key,
                       Dialect dialect) {
  Strings values;
  for_each_line(settings, [&](const Line& line) {
    if (!line.section.starts_with(section) || line.key != key) return;
    const bool is_literal = dialect == Dialect::kToml && line.value.starts_with('\'');
    values.emplace_back(is_literal ? line.value.substr(1, line.value.find('\'', 1) - 1)
                                   : unquote(line.value));
  });
  return values;
}

}  // namespace cordon
