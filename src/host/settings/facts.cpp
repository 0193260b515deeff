#include "host/settings/facts.hpp"

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/row_search.hpp"
#include "host/settings/site.hpp"
#include "policy/read.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

using Format = tables::SettingsFormatRow;

SettingsFormat id_of(const Format& format) {
  return static_cast<SettingsFormat>(&format - tables::settings_formats().data());
}

struct Place {
  const Format& format;
  std::string_view pattern;
};

std::vector<Place> places_of(const RowSearch& search) {
  std::vector<Place> places;
  for (const auto row : search.rows()) {
    const auto [format, pattern] = tables::settings_place(row);
    places.push_back({tables::settings_formats()[format], pattern});
  }
  return places;
}

class Finder {
 public:
  explicit Finder(SettingsSite& site) : site_(site) {}

  void find(const std::set<std::string>& other_homes) {
    bring_git_settings(site_);
    for (const Format& format : tables::settings_formats()) {
      if (id_of(format) != SettingsFormat::kGit) bring(format);
    }
    // By now it is known what shows, with the folders that the settings name.
    for (const auto& [format, pattern] : places_for(tables::mentioned_settings(), caller_))
      mention(format, pattern);
    cover_in("/", tables::system_settings(), false);
    for (const auto& [format, pattern] : users_)
      cover_matches(format, caller_.expand(pattern), true);
    // Moving HOME or an XDG folder leaves the files at their usual places too.
    for (const auto& [format, pattern] : places_for(tables::user_settings(), at_home_))
      cover_matches(format, at_home_.expand(pattern), true);
    for (const auto& home : other_homes) cover_other_home(home);
    for (const auto& pattern :
         std::set(facts_.toolchains.roots.begin(), facts_.toolchains.roots.end())) {
      for (const auto& root : resolver_.matches(pattern)) cover_root(root);
    }
    cover_projects();
    for (const auto& cache : facts_.toolchains.withheld_caches) {
      if (!site_.shows(cache)) settings_.left_out.push_back(cache);
    }
  }

 private:
  // A project's file cannot have a folder shown, so its tool is better off with the usual cache.
  Caches caches_for(SettingsFormat format) const {
    // These two also find installed packages there, which a grant may show.
    if (format == SettingsFormat::kGo || format == SettingsFormat::kBundler) return Caches::kKeep;
    return in_project_ ? Caches::kDrop : caches_under(site_.policy);
  }

  Rebuilt rebuild(const Format& format, const HostPath& file, Proxies proxies) {
    // One that is closed now may be opened by the command.
    const auto text = read_if_regular(file.real);
    if (!text) return {"", true, true};
    Rebuilt rebuilt = rebuild_settings(id_of(format), *text, proxies, caches_for(id_of(format)));
    if (!rebuilt.is_parsed) settings_.unparsed.insert(file.real);
    return rebuilt;
  }

  void cover(const Format& format, const HostPath& file, bool is_users) {
    if (!site_.shows(file.real) || site_.has_seen(file)) return;
    const Rebuilt rebuilt =
        rebuild(format, file, is_users && !in_project_ ? site_.proxies() : Proxies::kKeep);
    if (!is_users) site_.show_named(file, rebuilt.named_paths);
    const size_t before = settings_.covers.size();
    site_.cover(file, rebuilt, is_users);
    if (in_project_ && rebuilt.withholds_values && settings_.covers.size() > before) {
      settings_.trimmed.push_back(file.real);
    }
    if (!is_users && !site_.has_mounts && !site_.is_in_place(file) &&
        !settings_.variables.contains(std::string(format.variable)) &&
        !has_users_.contains(id_of(format))) {
      name_aside(format, file, rebuilt.text);
    }
  }

  void cover_matches(const Format& format, const std::string& pattern, bool is_users) {
    if (pattern.empty()) return;
    for (const auto& path : resolver_.matches(pattern)) {
      if (const HostPath* file = site_.find_to_cover(path)) cover(format, *file, is_users);
    }
  }

  std::vector<Place> places_for(tables::Index index, const Caller& caller) const {
    return places_of(RowSearch(resolver_, index).add_for(caller));
  }

  void cover_other_home(const std::string& home) {
    const Caller owner{.home = home};
    for (const auto& [format, pattern] : places_for(tables::user_settings(), owner)) {
      const std::string path = owner.expand(pattern);
      if (!path.empty() && site_.shows(resolver_.resolve(home).real + path.substr(home.size())))
        cover_matches(format, path, true);
    }
  }

  void cover_in(const std::string& folder, tables::Index index, bool is_users) {
    for (const auto& [format, name] :
         places_of(RowSearch(resolver_, index).add_beneath("", folder))) {
      const std::string pattern = join_path(folder, name);
      if (site_.shows(pattern)) cover_matches(format, pattern, is_users);
    }
  }

  void cover_root(const std::string& path) {
    const HostPath& root = resolver_.resolve(path);
    if (root.is_folder())
      cover_in(root.real, tables::in_roots_settings(), site_.is_untrusted(root.real));
  }

  // Tools look in the current folder and in each above it.
  void cover_projects() {
    std::set<std::string_view> folders;
    for (const HostPath* start :
         {&facts_.start_folder, facts_.workspace ? &*facts_.workspace : nullptr}) {
      for (std::string_view folder = start ? std::string_view(start->real) : "/";
           folder != "/" && site_.shows(folder); folder = parent_path(folder)) {
        folders.insert(folder);
      }
    }
    for (const FoundGrant& grant : facts_.grants) {
      if (!grant.source.is_folder()) continue;
      folders.insert(grant.source.real);
      if (resolver_.resolve(grant.source.real, "bin").is_folder()) cover_root(grant.source.real);
    }
    in_project_ = true;
    for (const auto folder : folders)
      cover_in(std::string(folder), tables::in_projects_settings(), true);
  }

  // npm's and Maven's "${NAME}" need the variable, and Yarn stops without it.
  std::string without_unset_references(std::string_view text) const {
    const auto& given = site_.policy.environment;
    std::string kept;
    for (const auto line : split(text, '\n')) {
      const size_t open = line.find("${");
      const std::string name(
          open == kNotFound ? "HOME"
                            : line.substr(open + 2, line.find_first_of("?}", open) - open - 2));
      if (name == "HOME" || given.set.contains(name) || given.secrets.contains(name) ||
          contains(given.pass, name)) {
        kept += concat(line, "\n");
      }
    }
    return kept;
  }

  // Returns the text that a file of the user's has inside. The files that it names come with it.
  std::string text_to_bring(const Format& format, const HostPath& file) {
    if (site_.is_granted(file)) {
      std::string text = read_if_regular(file.real).value_or("");
      site_.show_named(file, rebuild_settings(id_of(format), text).named_paths);
      return text;
    }
    const Rebuilt rebuilt = rebuild(format, file, site_.proxies());
    site_.show_named(file, rebuilt.named_paths);
    lost_values_[file.real] = rebuilt.withholds_values;
    for (const auto& name : rebuilt.named_files) {
      const std::string path = name.starts_with("~/") ? caller_.expand(name) : name;
      const HostPath* named = site_.is_untrusted(file.real) ? nullptr : site_.find(path);
      if (!named || site_.is_in_place(*named)) continue;
      if (auto text = site_.read_named(*named))
        site_.put_at(normal_path(path), *named, {std::move(*text), 0644, file.real});
    }
    const bool has_references =
        id_of(format) == SettingsFormat::kNpm || id_of(format) == SettingsFormat::kYarn;
    return has_references ? without_unset_references(rebuilt.text) : rebuilt.text;
  }

  void name_aside(const Format& format, const HostPath& file, std::string text) {
    if (format.variable.empty() || text.empty()) return;
    settings_.variables[std::string(format.variable)] =
        site_.put_aside(file.real, {std::move(text), 0644, file.real});
  }

  // A file that the kept home has of its own takes the place of the host's.
  void bring_to_kept_home(const Format& format, const std::string& wanted, const HostPath& file,
                          std::string text) {
    if (!is_within(wanted, caller_.home)) return;
    const std::string own = rebase_path(wanted, caller_.home, facts_.state->real);
    const HostPath& found = resolver_.resolve(own);
    if (!found.links.empty() || !read_if_regular(found.real).value_or("").empty()) return;
    // npm's variable takes the place of the system's file.
    for (const Place& place : places_for(tables::system_settings(), at_home_)) {
      if (&place.format != &format || id_of(format) != SettingsFormat::kNpm) continue;
      if (const HostPath* other = site_.find(std::string(place.pattern)))
        text.insert(0, text_to_bring(format, *other));
    }
    if (!format.variable.empty()) return name_aside(format, file, std::move(text));
    settings_.copies[rebase_path(wanted, caller_.home, facts_.home.real)] = {std::move(text), 0644,
                                                                             file.real};
  }

  // With the variable that moves a tool's home, the usual folder is not in use.
  std::string path_in_use(const Format& format, std::string_view pattern) const {
    const char* home = id_of(format) == SettingsFormat::kCargo    ? "$CARGO_HOME"
                       : id_of(format) == SettingsFormat::kGradle ? "$GRADLE_USER_HOME"
                                                                  : "";
    return pattern.starts_with('~') && !caller_.expand(home).empty() ? "" : caller_.expand(pattern);
  }

  // Notes what a failed run in one of this tool's projects should name.
  void mention(const Format& format, std::string_view pattern) {
    if (!facts_.workspace || site_.policy.image) return;
    const auto is_there = [&](std::string_view mark) {
      return resolver_.resolve(facts_.workspace->real, mark).exists() ||
             resolver_.resolve(facts_.start_folder.real, mark).exists();
    };
    const HostPath& path = resolver_.resolve(path_in_use(format, pattern));
    if (!path.exists() || !std::ranges::any_of(split(format.marks, ' '), is_there) ||
        is_within_any(path.real, facts_.hidden) || path.escapes(facts_.workspace->real))
      return;
    if (const auto lost = lost_values_.find(path.real); lost != lost_values_.end()) {
      if (!lost->second) return;
      settings_.trimmed.push_back(path.real);
      settings_.left_out.push_back(path.real);  // a build may need a property even offline
    } else if (!site_.shows(path.real) && (path.is_file() || !list_folder(path.real).empty())) {
      settings_.left_out.push_back(path.real);
    }
  }

  void bring_users(const Format& format, std::string_view pattern) {
    const std::string on_host = path_in_use(format, pattern);
    if (on_host.empty()) return;
    // Of the variables in these patterns, a sandbox is not given XDG's.
    const std::string inside = pattern.starts_with("$XDG_") ? at_home_.expand(pattern) : on_host;
    for (const auto& path : resolver_.matches(on_host)) {
      const HostPath* file = site_.find(path);
      if (!file) continue;
      cover(format, *file, true);
      std::string text = text_to_bring(format, *file);
      if (text.empty()) continue;
      has_users_.insert(id_of(format));
      if (id_of(format) == SettingsFormat::kCargo && settings_.cargo_configs.empty())
        settings_.cargo_configs[path] = text;
      const std::string wanted = join_path(parent_path(inside), base_name(path));
      if (site_.put_at(wanted, *file, {text, 0644, file->real})) continue;
      if (facts_.state) {
        bring_to_kept_home(format, wanted, *file, std::move(text));
      } else {
        name_aside(format, *file, std::move(text));
      }
    }
  }

  void bring(const Format& format) {
    // An image has tools of its own, with their own settings.
    const bool has_hosts_tools = !site_.policy.image;
    if (!format.program.empty() && !facts_.toolchains.in_use.contains(format.program)) return;
    for (const HostPath* file :
         files_above(resolver_, caller_, facts_.start_folder.real, format.above_projects)) {
      if (!site_.shows(file->real)) bring_users(format, file->real);
    }
    for (const Place& place : users_) {
      if (&place.format == &format && has_hosts_tools) bring_users(format, place.pattern);
    }
    for (const auto& [its_format, name] : named_by_) {
      const auto value = &its_format == &format ? caller_.variable(name).value_or("") : "";
      if (value.empty()) continue;
      if (value == "/dev/null" || value == "off") settings_.variables[std::string(name)] = value;
      const std::string path = absolute_path(value, caller_.folder, caller_.home);
      const HostPath* file = site_.find_to_cover(path);
      if (!file) continue;
      cover(format, *file, true);
      if (!has_hosts_tools || !site_.find(path)) continue;
      settings_.variables[std::string(name)] =
          site_.is_in_place(*file)
              ? file->real
              : site_.put_aside(file->real, {text_to_bring(format, *file), 0644, file->real});
    }
  }

  SettingsSite& site_;
  HostFacts& facts_ = site_.facts;
  SettingsFacts& settings_ = facts_.settings;
  Resolver& resolver_ = site_.resolver;
  const Caller& caller_ = facts_.caller;
  const Caller at_home_{.home = caller_.home};
  std::set<SettingsFormat> has_users_;
  const std::vector<Place> users_ = places_for(tables::user_settings(), caller_);
  const std::vector<Place> named_by_ = places_for(tables::named_by_settings(), caller_);
  std::map<std::string, bool> lost_values_;  // for each file of the user's that was rebuilt
  bool in_project_ = false;
};

}  // namespace

void find_settings(const Policy& policy, Resolver& resolver,
                   const std::set<std::string>& other_homes, HostFacts& facts) {
  SettingsSite site(policy, resolver, facts);
  Finder(site).find(other_homes);
}

void name_trimmed_settings(const SettingsFacts& settings) {
  constexpr size_t kMostNamed = 3;
  if (!settings.unparsed.empty()) {
    const std::string& path = *settings.unparsed.begin();
    say(concat(quote(path),
               " could not be parsed, and so was not shown; correct it, or add --read ",
               shell_quote(path)));
  }
  for (size_t i = 0; i < std::min(settings.trimmed.size(), kMostNamed); ++i) {
    const std::string& path = settings.trimmed[i];
    if (settings.unparsed.contains(path)) continue;
    say(concat(quote(path),
               " was shown without the keys that may hold credentials; if the command ",
               "needs them, add --read ", shell_quote(path)));
  }
  for (size_t i = 0; i < std::min(settings.left_out.size(), kMostNamed); ++i) {
    const std::string& path = settings.left_out[i];
    if (contains(settings.trimmed, path) || settings.unparsed.contains(path)) continue;
    say(concat(quote(path), " was not shown whole, since it may hold credentials; if the command ",
               "needs it, add --read ", shell_quote(path)));
  }
}

}  // namespace cordon
