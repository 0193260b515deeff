#include "host/settings/rebuild.hpp"

#include <array>

#include "host/settings/filter.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

// Returns one list of policies/settings.json, as sorted lines of "KEY RULE".
std::string_view key_list(std::string_view name) {
  for (const auto& list : tables::settings_keys()) {
    if (list.name == name) return list.text;
  }
  return "";
}

// A rule names the key's group, such as "urls", or gives each allowed value after a "=". It is
// empty for a key that is not listed.
std::string_view rule_for(std::string_view list, SettingsKey key, std::string_view prefix = "") {
  if (key.empty()) return "";
  for (const std::string_view part : {key.front(), std::string_view("*")}) {
    if (part.find_first_of(". \n") != kNotFound) continue;
    const std::string longer = concat(prefix, part, key.size() == 1 ? " " : ".");
    const std::string_view lines = tables::lines_starting(list, longer);
    if (lines.empty()) continue;
    const std::string_view rule = key.size() == 1
                                      ? lines.substr(0, lines.find('\n')).substr(longer.size())
                                      : rule_for(lines, key.subspan(1), longer);
    if (!rule.empty()) return rule;
  }
  return "";
}

// npm and Maven fill in "${NAME}" from the environment.
bool is_reference(std::string_view value) {
  return value.starts_with("${") && value.ends_with('}') &&
         is_word(value.substr(2, value.size() - 3), "_.?");
}

bool is_yaml(SettingsFormat format) {
  return format == SettingsFormat::kConda || format == SettingsFormat::kYarn;
}

bool is_toml(SettingsFormat format) {
  return format == SettingsFormat::kCargo ||
         (format >= SettingsFormat::kMise && format <= SettingsFormat::kBun);
}

std::string_view xml_root(SettingsFormat format) {
  if (format == SettingsFormat::kMaven) return "settings";
  return format == SettingsFormat::kMavenToolchains ? "toolchains" : "";
}

// Whether the path depends on a variable other than the home's, which the command would not have.
bool has_unknown_reference(std::string_view path) {
  return path.find("${", without_home_reference(path) == path ? 0 : 1) != kNotFound;
}

Sifted sift(SettingsFormat format, std::string_view text, SettingsFilter& filter) {
  if (format == SettingsFormat::kGit) {
    const GitConfig config = parse_git_config(text);
    return git_text(sift_git(config, filter), config.is_whole);
  }
  if (text.size() > kLargestSettings) return std::nullopt;
  if (is_yaml(format)) return sift_yaml(text, filter);
  if (!xml_root(format).empty()) return sift_xml(text, xml_root(format), filter);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (contains(text, '\0')) return std::nullopt;
  if (is_toml(format)) return sift_toml(text, filter);
  if (format == SettingsFormat::kNpm) return sift_npm(text, filter);
  if (format == SettingsFormat::kYarnClassic) return sift_yarn_classic(text, filter);
  if (format == SettingsFormat::kBundler) return sift_bundler(text, filter);
  if (format == SettingsFormat::kGradle) return sift_gradle(text, filter);
  return format == SettingsFormat::kPip ? sift_pip(text, filter) : sift_go(text, filter);
}

std::vector<std::string_view> key_of(const GitSetting& setting) {
  if (!setting.subsection) return {setting.section, setting.key};
  return {setting.section, *setting.subsection, setting.key};
}

}  // namespace

Proxies proxies_under(const Policy& policy) {
  return policy.network.mode == NetworkMode::kHost ? Proxies::kKeep : Proxies::kDrop;
}

Caches caches_under(const Policy& policy) {
  const bool has_mounts =
      policy.backend != BackendKind::kLandlock && policy.backend != BackendKind::kSandboxExec;
  return has_mounts ? Caches::kKeep : Caches::kDrop;
}

std::string without_home_reference(std::string_view path) {
  for (const std::string_view home : {"${user.home}", "${env.HOME}", "${HOME}"}) {
    if (path.starts_with(home)) return concat("~", path.substr(home.size()));
  }
  return std::string(path);
}

SettingsFilter::SettingsFilter(std::string_view format, Proxies proxies, Caches caches)
    : keys_(key_list(format)), proxies_(proxies), caches_(caches) {}

std::optional<std::string> SettingsFilter::pass(SettingsKey key, std::string_view value) {
  const std::string_view rule = rule_for(keys_, key);
  return rule == "options" ? sift_options(value, *this) : apply(rule, value);
}

std::optional<std::string> SettingsFilter::pass_java_property(std::string_view name,
                                                              std::string_view value) {
  return apply(is_word(name, ".") ? rule_for(key_list("java_properties"), split(name, '.')) : "",
               value);
}

std::optional<std::string> SettingsFilter::apply(std::string_view rule, std::string_view value) {
  const bool is_cache = rule.starts_with("caches:");
  // A relative path leads into the project, which can be written on any backend.
  const bool is_elsewhere = value.find_first_of("/~$") == 0;
  if (rule.empty() || (rule == "proxies" && proxies_ == Proxies::kDrop) ||
      (rule == "secrets" && !is_reference(value)) ||
      (rule.starts_with('=') && !contains(split(rule, '='), value)) ||
      (is_cache && is_elsewhere && (caches_ == Caches::kDrop || has_unknown_reference(value)))) {
    withhold();
    return std::nullopt;
  }
  std::string shown = rule == "urls"      ? clean_url(value)
                      : rule == "proxies" ? clean_proxy(value)
                                          : without_url_credentials(value);
  if (shown != value) withhold();
  if (rule == "files") result.named_files.push_back(shown);
  auto& named = result.named_paths;
  if (is_cache) named.push_back({NamedPath::kCache, shown, rule.substr(rule.find(':') + 1)});
  if (rule == "truststores") named.push_back({NamedPath::kTruststore, shown});
  for (const auto path : split(rule == "jdks" ? value : "", ','))
    named.push_back({NamedPath::kJdk, std::string(trim(path))});
  return shown;
}

bool is_word(std::string_view text, std::string_view others) {
  return std::ranges::all_of(
      text, [&](unsigned char c) { return isalnum(c) != 0 || contains(others, c); });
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
  std::string shown = name.find("://") == kNotFound ? std::string(name) : clean_url(name);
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

Rebuilt rebuild_settings(SettingsFormat format, std::string_view text, Proxies proxies,
                         Caches caches) {
  SettingsFilter filter(tables::settings_formats()[static_cast<size_t>(format)].name, proxies,
                        caches);
  Sifted rebuilt = sift(format, text, filter);
  // Maven takes an empty file for an error.
  const std::string_view root = xml_root(format);
  if (!rebuilt)
    return {root.empty() ? "" : concat("<", root, "/>\n"), true, true, /*is_parsed=*/false};
  // The TOML and YAML parsers skip comments in silence, so each "#" has to be accounted for.
  if ((is_toml(format) || is_yaml(format)) &&
      std::ranges::count(text, '#') != std::ranges::count(*rebuilt, '#'))
    filter.withhold_comment();
  filter.result.text = std::move(*rebuilt);
  return std::move(filter.result);
}

std::string_view variable_rule(std::string_view name) {
  if (!is_word(name, "_") || name.starts_with('_') || name.ends_with('_') ||
      name.find("__") != kNotFound) {
    return "";
  }
  return rule_for(key_list("variables"), split(name, '_'));
}

Rebuilt rebuild_options(std::string_view options, Proxies proxies, Caches caches) {
  SettingsFilter filter("", proxies, caches);
  filter.result.text = sift_options(options, filter);
  return std::move(filter.result);
}

std::optional<std::string> shown_variable(std::string_view name, std::string_view value,
                                          Proxies proxies, Caches caches) {
  const std::string_view rule = variable_rule(name);
  if (rule.empty()) return std::nullopt;
  if (rule != "urls" && rule != "options") return without_url_credentials(value);
  Strings kept;
  if (rule == "options") kept.push_back(rebuild_options(value, proxies, caches).text);
  for (const auto word : split(rule == "urls" ? value : "", ' ')) kept.push_back(clean_url(word));
  // A space may be a part of a password, and conda takes a token after "/t/".
  const std::string shown = join(kept, " ");
  const bool is_unclear = contains(shown, '@') || shown.find("/t/") != kNotFound ||
                          std::ranges::any_of(split(value, ' '), [](auto word) {
                            return contains(word, '@') && word.find("://") == kNotFound;
                          });
  return shown.empty() || is_unclear ? std::nullopt : std::optional(shown);
}

bool is_inert(const GitSetting& setting) {
  const std::string_view rule = rule_for(key_list("inert_git"), key_of(setting));
  const std::string value = setting.value.value_or("");
  if (rule == "urls") {
    // For NAME::ADDRESS, and for a scheme that it does not know, git runs git-remote-NAME.
    const size_t mark = value.find("://");
    const std::array<std::string_view, 5> known{"https", "http", "ssh", "git", "file"};
    const bool names_helper = value.find("::") < value.find_first_of("[/");
    return !value.starts_with('-') && !names_helper &&
           (mark == kNotFound || contains(known, value.substr(0, mark)));
  }
  return rule == "keys" || (rule.starts_with('=') && contains(split(rule, '='), value));
}

}  // namespace cordon
