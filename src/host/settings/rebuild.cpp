#include "host/settings/rebuild.hpp"

#include <array>

#include "host/settings/filter.hpp"
#include "host/settings/urls.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

// "${NAME}", which npm and Maven fill in from the environment.
bool is_reference(std::string_view value) {
  return value.starts_with("${") && value.ends_with('}') &&
         std::all_of(value.begin() + 2, value.end() - 1, [](unsigned char c) {
           return isalnum(c) != 0 || c == '_' || c == '.' || c == '?';
         });
}

Sifted sift(SettingsFormat format, std::string_view text, SettingsFilter& filter) {
  if (format == SettingsFormat::kConda) return sift_conda(text, filter);
  if (format == SettingsFormat::kMaven) return sift_maven(text, filter);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (contains(text, '\0')) return std::nullopt;
  if (format == SettingsFormat::kCargo) return sift_cargo(text, filter);
  if (format == SettingsFormat::kNpm) return sift_npm(text, filter);
  return format == SettingsFormat::kPip ? sift_pip(text, filter) : sift_go(text, filter);
}

std::vector<std::string_view> key_of(const GitSetting& setting) {
  if (!setting.subsection) return {setting.section, setting.key};
  return {setting.section, *setting.subsection, setting.key};
}

}  // namespace

std::optional<std::string> SettingsFilter::pass(SettingsKey key, std::string_view value) {
  const std::string_view rule = keys_.rule_for(key);
  if (rule.empty() || (rule == "proxies" && proxies_ == Proxies::kDrop)) {
    withhold();
    return std::nullopt;
  }
  if (rule == "secrets") {
    if (is_reference(value)) return std::string(value);
    withhold();
    return std::nullopt;
  }
  std::string shown = rule == "urls"      ? clean_url(value)
                      : rule == "proxies" ? clean_proxy(value)
                                          : without_url_credentials(value);
  if (shown != value) withhold();
  if (rule == "files") result_.named_files.push_back(shown);
  return shown;
}

Rebuilt SettingsFilter::finish(std::string text) && {
  result_.text = std::move(text);
  return std::move(result_);
}

std::string in_double_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') {
      result += concat("\\u00", hex({&c, 1}));
      continue;
    }
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result += '"';
}

std::string SettingsFilter::pass_name(std::string_view name) {
  std::string shown =
      name.find("://") == std::string_view::npos ? std::string(name) : clean_url(name);
  if (shown != name) withhold();
  return shown;
}

std::vector<GitSetting> sift_git(const GitConfig& config, SettingsFilter& filter) {
  if (config.has_remarks) filter.withhold_comment();
  if (!config.is_whole) filter.withhold();
  std::vector<GitSetting> kept;
  for (const GitSetting& setting : config.settings) {
    auto value = filter.pass(key_of(setting), setting.value.value_or(""));
    if (!value) continue;
    GitSetting& shown = kept.emplace_back(GitSetting{setting.section, {}, setting.key, {}});
    if (setting.subsection) shown.subsection = filter.pass_name(*setting.subsection);
    if (setting.value) shown.value = std::move(value);
  }
  return kept;
}

std::string git_text(const std::vector<GitSetting>& settings, bool is_whole) {
  // Going on without the rest could leave a commit unsigned.
  return write_git_config(settings) +
         (is_whole ? "" : "(the host's file has a syntax error after these settings)\n");
}

Rebuilt rebuild_settings(SettingsFormat format, std::string_view text, Proxies proxies) {
  const auto& places = tables::settings_places()[static_cast<size_t>(format)];
  SettingsFilter filter(places.format, proxies);
  Sifted rebuilt;
  if (format == SettingsFormat::kGit) {
    const GitConfig config = parse_git_config(text);
    rebuilt = git_text(sift_git(config, filter), config.is_whole);
  } else if (text.size() <= kLargestSettings) {
    rebuilt = sift(format, text, filter);
  }
  if (rebuilt) return std::move(filter).finish(std::move(*rebuilt));
  // Maven takes an empty file for an error.
  return {format == SettingsFormat::kMaven ? "<settings/>\n" : "", true, true,
          /*is_parsed=*/false};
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

}  // namespace cordon
