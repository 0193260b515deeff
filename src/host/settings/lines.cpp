// The formats that have a key and a value on each line: npm's, pip's, Go's, Yarn 1's and Bundler's.
// Each tool has its own dialect.

#include "host/settings/filter.hpp"

namespace cordon {
namespace {

// Returns the lines that are neither blank nor a comment.
std::vector<std::string_view> lines_of(std::string_view text, SettingsFilter& filter) {
  std::vector<std::string_view> lines;
  for (const auto piece : split(text, '\n')) {
    for (const auto line : split(piece, '\r')) {
      const std::string_view words = trim(line);
      if (words.starts_with('#') || words.starts_with(';')) {
        if (words.size() > 1) filter.withhold_comment();
      } else if (!words.empty()) {
        lines.push_back(line);
      }
    }
  }
  return lines;
}

// Reads a key or a value as npm does. In quotes, any escape but \n, \" and \\ makes it fail.
std::optional<std::string> npm_word(std::string_view text, SettingsFilter& filter) {
  text = trim(text);
  const bool is_quoted = text.size() > 1 && text.front() == text.back() &&
                         (text.front() == '"' || text.front() == '\'');
  if (is_quoted && text.front() == '\'') return std::string(text.substr(1, text.size() - 2));
  if (is_quoted) text = text.substr(1, text.size() - 2);
  std::string word;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const char next = at + 1 < text.size() ? text[at + 1] : ' ';
    if (!is_quoted && (c == ';' || c == '#')) {
      // Where that cuts a password short, its start would be left with nothing to tell it by.
      if (!contains(word, ' ') && contains(text.substr(at), '@') && !contains(word, '@')) return {};
      filter.withhold_comment();
      break;
    }
    if (c == '\\' && contains(std::string_view(is_quoted ? "\\\"n" : "\\;#"), next)) {
      word += next == 'n' ? '\n' : next;
      ++at;
    } else if (is_quoted && (c == '\\' || c == '"')) {
      return std::nullopt;
    } else {
      word += c;
    }
  }
  return is_quoted ? word : std::string(trim(word));
}

bool is_plain_for_npm(std::string_view word) {
  return trim(word) == word && word.find_first_of("\"'\\;#\n") == kNotFound;
}

std::string npm_line(std::string_view line, SettingsFilter& filter) {
  const size_t equals = line.find('=');
  const auto name = npm_word(line.substr(0, equals), filter);
  const auto value = equals == kNotFound ? "true" : npm_word(line.substr(equals + 1), filter);
  if (!name || !value || !is_plain_for_npm(*name)) {
    filter.withhold();
    return "";
  }
  std::string_view bare = *name;
  if (bare.ends_with("[]")) bare.remove_suffix(2);
  // "@scope:registry" and "//host/path/:_authToken".
  const size_t colon = bare.rfind(':');
  std::vector<std::string_view> key{bare.substr(colon + 1)};
  if (colon != kNotFound) key.insert(key.begin(), bare.substr(0, colon));
  const auto shown = filter.pass(key, *value);
  if (!shown) return "";
  const std::string shown_name = name->starts_with("//")
                                     ? filter.pass_name("https:" + *name).substr(6)
                                     : filter.pass_name(*name);
  return concat(shown_name, "=", is_plain_for_npm(*shown) ? *shown : in_double_quotes(*shown),
                "\n");
}

struct PipSetting {
  std::string section, key, value;
};

// This follows Python's configparser.
std::optional<std::vector<PipSetting>> parse_pip(std::string_view text, SettingsFilter& filter) {
  std::vector<PipSetting> settings;
  std::string_view section;
  size_t key_indent = kNotFound;
  for (const auto whole : lines_of(text, filter)) {
    const size_t indent = whole.find_first_not_of(" \t");
    std::string_view line = trim(whole);
    if (key_indent != kNotFound && indent > key_indent) {
      // No list has an item such as "token = x". That is a key, indented by mistake.
      if (line.find_first_of("=:") < line.find("://") && line.find_first_of(" =") != kNotFound)
        return std::nullopt;
      settings.back().value += concat("\n", line);
    } else if (const size_t close = line.rfind(']'); line.starts_with('[') && close != kNotFound) {
      section = line.substr(1, close - 1);
      if (close + 1 < line.size()) filter.withhold_comment();
      key_indent = kNotFound;
    } else {
      const size_t mark = line.find_first_of("=:");
      if (mark == kNotFound || section.empty() || section.size() > 64) return std::nullopt;
      std::string key = lowercase(trim(line.substr(0, mark)));
      std::ranges::replace(key, '_', '-');
      if (key.starts_with("--")) key.erase(0, 2);
      settings.push_back({std::string(section), key, std::string(trim(line.substr(mark + 1)))});
      key_indent = indent;
    }
  }
  return settings;
}

// Go tries a list's next proxy after "," or "|", and puts "https://" before a bare host.
std::string go_proxies(std::string_view list, SettingsFilter& filter) {
  std::string shown;
  while (!list.empty()) {
    const size_t end = std::min(list.find_first_of(",|"), list.size());
    const std::string_view item = list.substr(0, end);
    const std::string cleaned = item.find("://") == kNotFound ? clean_proxy(item) : clean_url(item);
    if (cleaned != item) filter.withhold();
    shown += concat(cleaned, list.substr(end, 1));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return shown;
}

// Takes one of Yarn 1's words off the front of a line. In quotes, it may have \" and \\.
std::optional<std::string> take_yarn_word(std::string_view& line) {
  const bool is_quoted = line.starts_with('"');
  std::string word;
  size_t at = is_quoted ? 1 : 0;
  for (; at < line.size() && !contains(std::string_view(is_quoted ? "\"" : " \t"), line[at]);
       ++at) {
    if (is_quoted && line[at] == '\\' &&
        (++at == line.size() || (line[at] != '"' && line[at] != '\\')))
      return std::nullopt;
    word += line[at];
  }
  if (is_quoted && at++ == line.size()) return std::nullopt;
  line = trim(line.substr(at));
  return word;
}

std::string yarn_line(std::string_view line, SettingsFilter& filter) {
  auto name = take_yarn_word(line);
  if (name && name->ends_with(':')) name->pop_back();
  if (line.starts_with(':')) line = trim(line.substr(1));
  const bool is_quoted = line.starts_with('"');
  const auto value = name && !line.empty() ? take_yarn_word(line) : std::nullopt;
  if (!name || !value || !(line.empty() || line.starts_with('#'))) {
    filter.withhold();
    return "";
  }
  if (!line.empty()) filter.withhold_comment();
  // "--install.offline" gives one command the option "--offline".
  const size_t dot = name->starts_with("--") ? name->find('.') : kNotFound;
  const std::string bare = dot == kNotFound ? *name : "--" + name->substr(dot + 1);
  const auto shown = filter.pass(split(bare, ':'), *value);
  if (!shown) return "";
  // In quotes, true and 3 would be strings.
  const bool is_plain = !is_quoted && !shown->empty() && is_word(*shown, "");
  return concat(in_double_quotes(filter.pass_name(*name)), " ",
                is_plain ? *shown : in_double_quotes(*shown), "\n");
}

}  // namespace

Sifted sift_yarn_classic(std::string_view text, SettingsFilter& filter) {
  std::string rebuilt;
  for (const auto line : lines_of(text, filter)) {
    // An indented line belongs to the key above it, and no allowed key has such parts.
    if (line.starts_with(' ') || line.starts_with('\t')) {
      filter.withhold();
    } else {
      rebuilt += yarn_line(trim(line), filter);
    }
  }
  return rebuilt;
}

// The file looks like YAML, but Bundler reads it by lines, and takes no escape and no quoted key.
Sifted sift_bundler(std::string_view text, SettingsFilter& filter) {
  std::string rebuilt;
  for (const auto line : lines_of(text, filter)) {
    if (trim(line) == "---") continue;
    const size_t mark = line.rfind(": ");
    const std::string_view name = line.substr(0, mark);
    if (mark == kNotFound || contains(name, ' ')) {
      filter.withhold();
      continue;
    }
    std::string_view value = trim(line.substr(mark + 2));
    if (value.size() > 1 && value.front() == value.back() && value.find_first_of("\"'") == 0) {
      value = value.substr(1, value.size() - 2);
    } else if (const size_t comment = value.find(" #"); comment != kNotFound) {
      filter.withhold_comment();
      value = trim(value.substr(0, comment));
    }
    // Bundler writes the dot of "mirror.URL" as "__".
    const size_t dot = name.find("__");
    std::vector<std::string_view> key{name.substr(0, dot)};
    if (dot != kNotFound) key.push_back(name.substr(dot + 2));
    if (const auto shown = filter.pass(key, value))
      rebuilt += concat(filter.pass_name(name), ": \"", *shown, "\"\n");
  }
  return rebuilt.empty() ? "" : "---\n" + rebuilt;
}

Sifted sift_npm(std::string_view text, SettingsFilter& filter) {
  std::string rebuilt;
  for (const auto line : lines_of(text, filter)) {
    // No setting of npm's lies in a section, and a section lasts to the end.
    if (line.starts_with('[') && trim(line).ends_with(']')) {
      filter.withhold();
      break;
    }
    rebuilt += npm_line(line, filter);
  }
  return rebuilt;
}

Sifted sift_pip(std::string_view text, SettingsFilter& filter) {
  const auto settings = parse_pip(text, filter);
  if (!settings) return std::nullopt;
  std::string rebuilt;
  std::string_view last_section;
  for (const auto& [section, key, value] : *settings) {
    // To pip a comment after a value is a part of it, but not to whoever wrote it.
    std::string words;
    for (const auto line : split(value, '\n')) {
      const size_t comment = std::min(line.find(" #"), line.find(" ;"));
      if (comment != kNotFound) filter.withhold_comment();
      words += concat(words.empty() ? "" : "\n    ", line.substr(0, comment));
    }
    const auto shown = filter.pass({{section, key}}, words);
    if (!shown) continue;
    if (section != last_section) rebuilt += concat("[", filter.pass_name(section), "]\n");
    last_section = section;
    rebuilt += concat(key, " = ", *shown, "\n");
  }
  return rebuilt;
}

Sifted sift_go(std::string_view text, SettingsFilter& filter) {
  std::string rebuilt;
  for (const auto line : lines_of(text, filter)) {
    const std::string_view key = line.substr(0, line.find('='));
    std::string value(line.substr(std::min(key.size() + 1, line.size())));
    if (key == "GOPROXY") value = go_proxies(value, filter);
    if (const auto shown = filter.pass({&key, 1}, value)) rebuilt += concat(key, "=", *shown, "\n");
  }
  return rebuilt;
}

}  // namespace cordon
