#include "host/git/config.hpp"

namespace cordon {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_name_part(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '-'; }
bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  GitConfig parse() && {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
    while (!rest_.empty() && config_.is_whole) {
      const char c = next();
      if (c == '#' || c == ';') {
        skip_comment();
      } else if (c == '[') {
        config_.is_whole = read_header();
      } else if (c != '\n' && !is_blank(c)) {
        config_.is_whole = is_letter(c) && read_setting(c);
      }
    }
    end_section();
    return std::move(config_);
  }

 private:
  // The end of the text counts as the end of a line.
  char next() {
    if (rest_.starts_with("\r\n")) rest_.remove_prefix(1);
    if (rest_.empty()) return '\n';
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  void skip_comment() {
    for (char c = next(); c != '\n'; c = next()) config_.has_remarks |= !is_blank(c);
  }

  // Git leaves a header behind when its last key is removed, and a URL in it may hold a token.
  void end_section() {
    config_.has_remarks |= header_is_unused_ && header_.find_first_of(":@") != kNotFound;
  }

  bool read_header() {
    end_section();
    header_is_unused_ = true;
    header_.clear();
    char c = next();
    for (; is_name_part(c) || c == '.'; c = next()) header_ += c;
    header_ = lowercase(header_);
    if (!is_blank(c)) return c == ']' && !header_.empty();
    while (is_blank(c)) c = next();
    if (c != '"') return false;
    header_ += '.';
    while ((c = next()) != '"') {
      if (c == '\\') c = next();
      if (c == '\n') return false;
      header_ += c;
    }
    return next() == ']';
  }

  bool read_value(std::string& value) {
    bool quoted = false;
    size_t blanks = 0;
    for (char c = next(); c != '\n'; c = next()) {
      if (!quoted && (c == '#' || c == ';')) {
        skip_comment();
        break;
      }
      if (!quoted && is_blank(c)) {
        blanks += value.empty() ? 0 : 1;
        continue;
      }
      value.append(blanks, ' ');
      blanks = 0;
      if (c == '"') {
        quoted = !quoted;
      } else if (c != '\\') {
        value += c;
      } else if (c = next(); c != '\n') {
        const size_t escape = std::string_view("tbn\\\"").find(c);
        if (escape == kNotFound) return false;
        value += "\t\b\n\\\""[escape];
      }
    }
    return !quoted;
  }

  // Git hands names and values on as C strings.
  void cut_at_nul(std::string& text) {
    const size_t nul = text.find('\0');
    if (nul == kNotFound) return;
    text.resize(nul);
    config_.has_remarks = true;
  }

  bool read_setting(char c) {
    // Each setting holds its header, so a long one over many keys would take memory without bound.
    constexpr size_t kMostHeaderBytes = size_t{64} << 20;
    header_bytes_ += header_.size();
    if (header_bytes_ > kMostHeaderBytes) return false;
    std::string name = header_.empty() ? "" : header_ + ".";
    for (; is_name_part(c); c = next()) name += c;
    while (c == ' ' || c == '\t') c = next();
    cut_at_nul(name);
    GitSetting setting = git_setting_named(name);
    if (c != '\n') {
      if (c != '=' || !read_value(setting.value.emplace())) return false;
      cut_at_nul(*setting.value);
    }
    config_.settings.push_back(std::move(setting));
    header_is_unused_ = false;
    return true;
  }

  std::string_view rest_;
  std::string header_;  // "section" or "section.subsection"
  bool header_is_unused_ = false;
  size_t header_bytes_ = 0;
  GitConfig config_;
};

bool can_be_spelled(const GitSetting& setting) {
  const auto is_name = [](const std::string& name) {
    return !name.empty() && std::ranges::all_of(name, is_name_part);
  };
  return is_name(setting.section) && is_name(setting.key) && is_letter(setting.key[0]) &&
         !(setting.subsection && contains(*setting.subsection, '\n'));
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '\n' || c == '"' || c == '\\') result += '\\';
    result += c == '\n' ? 'n' : c;
  }
  return result;
}

}  // namespace

GitSetting git_setting_named(std::string_view name) {
  const size_t first = name.find('.');
  const size_t last = name.rfind('.');
  GitSetting setting{.key = lowercase(name.substr(last + 1))};
  if (first != kNotFound) setting.section = lowercase(name.substr(0, first));
  if (first != last) setting.subsection = name.substr(first + 1, last - first - 1);
  return setting;
}

Strings GitConfig::values(std::string_view section, std::string_view key) const {
  Strings found;
  for (const GitSetting& setting : settings) {
    if (setting.section == section && setting.key == key && setting.value) {
      found.push_back(*setting.value);
    }
  }
  return found;
}

GitConfig parse_git_config(std::string_view text) { return Parser(text).parse(); }

std::string write_git_config(const std::vector<GitSetting>& settings) {
  std::string text;
  const GitSetting* last = nullptr;
  for (const GitSetting& setting : settings) {
    if (!can_be_spelled(setting)) continue;
    const auto& [section, subsection, key, value] = setting;
    if (!last || last->section != section || last->subsection != subsection) {
      text += subsection ? concat("[", section, " \"", escaped(*subsection), "\"]\n")
                         : concat("[", section, "]\n");
    }
    last = &setting;
    text += concat("\t", key);
    if (value) {
      const bool needs_quotes = value->starts_with(' ') || value->ends_with(' ') ||
                                value->find_first_of("#;\t\r") != kNotFound;
      const char* mark = needs_quotes ? "\"" : "";
      text += concat(" = ", mark, escaped(*value), mark);
    }
    text += '\n';
  }
  return text;
}

}  // namespace cordon
