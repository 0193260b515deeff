// Gradle's gradle.properties, and the options of Java and other runtimes.

#include "host/settings/filter.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

constexpr std::string_view kTruststore = "javax.net.ssl.trustStore";

// Without its password Java finds nothing in a PKCS12 truststore, and then trusts nobody at all.
void drop_truststore(Strings& settings) {
  std::erase_if(settings,
                [](const std::string& one) { return one.find(kTruststore) < one.find('='); });
}

bool is_truststore_password(std::string_view name) {
  return name.ends_with(concat(kTruststore, "Password"));
}

// Returns the lines as java.util.Properties joins them, without the comments.
Strings property_lines(std::string_view text, SettingsFilter& filter) {
  Strings lines;
  bool goes_on = false;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string_view line = text.substr(0, end);
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
    line.remove_prefix(std::min(line.find_first_not_of(" \t\f"), line.size()));
    if (!goes_on && line.empty()) continue;
    if (!goes_on && (line.starts_with('#') || line.starts_with('!'))) {
      filter.withhold_comment();
      continue;
    }
    if (!goes_on) lines.emplace_back();
    goes_on = (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
    lines.back() += line.substr(0, line.size() - (goes_on ? 1 : 0));
  }
  return lines;
}

// An escape that stands for another character, as \n and \u0040 do, makes it fail.
std::optional<std::string> property_value(std::string_view text) {
  std::string value;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && (++at == text.size() || contains(std::string_view("tnrfu"), text[at])))
      return std::nullopt;
    value += text[at];
  }
  return value;
}

// Gradle has no key for a mirror, so each build makes one up, such as "nexusUrl".
bool names_a_mirror(std::string_view key, std::string_view value) {
  const std::string name = lowercase(key);
  const auto has = [&](std::string_view word) { return name.find(word) != kNotFound; };
  return name.ends_with("url") && (value.starts_with("https://") || value.starts_with("http://")) &&
         std::ranges::any_of(split("mirror repo maven nexus artifactory", ' '), has) &&
         std::ranges::none_of(split("report hook token", ' '), has);
}

std::optional<std::string> pass_gradle_property(std::string_view key, std::string_view value,
                                                SettingsFilter& filter) {
  constexpr std::string_view kSystem = "systemProp.";
  if (names_a_mirror(key, value)) return filter.pass({{"mirrorUrl"}}, value);
  if (key.starts_with(kSystem)) return filter.pass_java_property(key.substr(kSystem.size()), value);
  return filter.pass(split(key, '.'), value);
}

// Splits at the blanks outside quotes, so that no part of a quoted password is taken for an option.
std::vector<std::string_view> option_words(std::string_view text) {
  std::vector<std::string_view> words;
  size_t start = 0;
  char open_quote = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    const char c = at < text.size() ? text[at] : ' ';
    if (c == open_quote) {
      open_quote = 0;
    } else if (open_quote == 0 && (c == '"' || c == '\'')) {
      open_quote = c;
    } else if (at == text.size() || (open_quote == 0 && (c == ' ' || c == '\t' || c == '\n'))) {
      if (at > start) words.push_back(text.substr(start, at - start));
      start = at + 1;
    }
  }
  return words;
}

}  // namespace

std::string sift_options(std::string_view options, SettingsFilter& filter) {
  const auto harmless = split(tables::toolchain_options(), ' ');
  Strings kept;
  bool lacks_password = false;
  for (const auto word : option_words(options)) {
    std::string bare(word);
    std::erase_if(bare, [](char c) { return c == '"' || c == '\''; });
    const size_t equals = bare.find('=');
    const auto begins = [&](std::string_view option) { return bare.starts_with(option); };
    if (bare.starts_with("-D") && equals != kNotFound) {
      const std::string name = bare.substr(2, equals - 2), value = bare.substr(equals + 1);
      if (filter.pass_java_property(name, value) == value) {
        kept.emplace_back(word);
      } else if (is_truststore_password(name)) {
        lacks_password = true;
      }
    } else if (!contains(bare, ' ') && std::ranges::any_of(harmless, begins)) {
      kept.emplace_back(word);
    } else {
      filter.withhold();
    }
  }
  if (lacks_password) drop_truststore(kept);
  return join(kept, " ");
}

Sifted sift_gradle(std::string_view text, SettingsFilter& filter) {
  Strings kept;
  bool lacks_password = false;
  for (const std::string_view line : property_lines(text, filter)) {
    const std::string_view key = line.substr(0, line.find_first_of("=: \t\f"));
    std::string_view rest = trim(line.substr(key.size()));
    if (rest.starts_with('=') || rest.starts_with(':')) rest = trim(rest.substr(1));
    const auto value = is_word(key, "._-") ? property_value(rest) : std::nullopt;
    if (!value) filter.withhold();
    const auto shown = value ? pass_gradle_property(key, *value, filter) : std::nullopt;
    if (!shown) {
      lacks_password = lacks_password || is_truststore_password(key);
      continue;
    }
    std::string& setting = kept.emplace_back(concat(key, "="));
    for (const char c : *shown) setting.append(c == '\\' ? 2 : 1, c);
    setting += '\n';
  }
  if (lacks_password) drop_truststore(kept);
  return join(kept, "");
}

}  // namespace cordon
