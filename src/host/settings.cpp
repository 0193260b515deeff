#include "host/settings.hpp"

#include <array>

#include "host/settings_sieve.hpp"
#include "host/settings_urls.hpp"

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

std::vector<std::string_view> key_of(const GitSetting& setting) {
  if (!setting.subsection) return {setting.section, setting.key};
  return {setting.section, *setting.subsection, setting.key};
}

}  // namespace

std::optional<std::string> Sieve::pass(SettingsKey key, std::string_view value) {
  const std::string_view rule = keys_.rule_for(key);
  std::optional<std::string> shown;
  if (rule == "keys") shown = without_url_credentials(value);
  if (rule == "urls") shown = clean_url(value);
  if (rule == "proxies" && proxies_ == Proxies::kKeep) shown = clean_proxy(value);
  if (shown != value) withhold();
  return shown;
}

std::string Sieve::pass_name(std::string_view name) {
  std::string shown =
      name.find("://") == std::string_view::npos ? std::string(name) : clean_url(name);
  if (shown != name) withhold();
  return shown;
}

std::vector<GitSetting> sift_git(const GitConfig& config, Sieve& sieve) {
  if (config.has_remarks || !config.is_whole) sieve.withhold();
  std::vector<GitSetting> kept;
  for (const GitSetting& setting : config.settings) {
    auto value = sieve.pass(key_of(setting), setting.value.value_or(""));
    if (!value) continue;
    GitSetting& shown = kept.emplace_back(GitSetting{setting.section, {}, setting.key, {}});
    if (setting.subsection) shown.subsection = sieve.pass_name(*setting.subsection);
    if (setting.value) shown.value = std::move(value);
  }
  return kept;
}

Rebuilt rebuild_settings(SettingsFormat format, std::string_view text, Proxies proxies) {
  if (format != SettingsFormat::kGit) return {"", true};
  Sieve sieve("git", proxies);
  const GitConfig config = parse_git_config(text);
  std::string rebuilt = write_git_config(sift_git(config, sieve));
  // Git stops at the host's file. Going on without the rest could leave a commit unsigned.
  if (!config.is_whole) rebuilt += "(the host's file has a syntax error after these settings)\n";
  return {std::move(rebuilt), sieve.withholds()};
}

bool is_inert(const GitSetting& setting) {
  const std::string_view rule = KeyList("inert_git").rule_for(key_of(setting));
  const std::string value = setting.value.value_or("");
  if (rule == "urls") {
    // For NAME::ADDRESS, and for a scheme that it does not know, git runs git-remote-NAME.
    const size_t mark = value.find("://");
    const std::array<std::string_view, 5> known{"https", "http", "ssh", "git", "file"};
    const bool names_helper = value.find("::") < value.find_first_of("[/");
    return !value.starts_with('-') && !names_helper &&
           (mark == std::string::npos || contains(known, value.substr(0, mark)));
  }
  return rule == "keys" || (rule.starts_with('=') && contains(split(rule, '='), value));
}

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
