// The system's and the user's git config inside a sandbox, with the files that they name.

#include <array>
#include <climits>
#include <utility>

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/git/layout.hpp"
#include "host/settings/filter.hpp"
#include "host/settings/site.hpp"
#include "policy/read.hpp"

namespace cordon {
namespace {

using Settings = std::vector<GitSetting>;

// Git shows nothing of what gpg prints, so the advice goes to git's own stderr where it can.
constexpr std::string_view kSignerEnd = R"( "$@" && exit
status=$?
case "$1 $2" in
  "-Y sign") grant="--read ${6%.pub}"; [ "$6" = "${6%.pub}" ] || grant="$grant --read $6" ;;
  *-bsau) grant="--write ~/.gnupg" ;;
  *) exit $status ;;
esac
advice="cordon: git is set to sign this and could not; grant the key with $grant, or give git --no-gpg-sign"
{ echo "$advice" >>/proc/$PPID/fd/2; } 2>/dev/null || echo "$advice" >&2
exit $status
)";
constexpr std::string_view kFilterAdvice =
    "trap '[ $? = 0 ] || echo \"cordon: a git filter failed; if its program or files are not in "
    "the sandbox, grant them with --read\" >&2' EXIT; ";

// To compare an unlocked file, git-annex would store it first. This clean filter only hashes it.
constexpr std::string_view kAnnexCleanStart = R"sh(#!/bin/sh
file=$1
if blob=$(git rev-parse -q --verify ":0:$file"); then
  [ "$blob" != "$(git hash-object --no-filters -- "$file" 2>/dev/null)" ] || exec cat
  old=$(git cat-file blob "$blob" | head -c 1024 | tr -d '\0')
fi
case $old in /annex/objects/*)
  backend=${old##*/}
  new=/annex/objects/$(git-annex calckey --backend "${backend%%-*}" -- "$file")
  # A key ends with the extension that the file had when it was added.
  [ "${new%%.*}" != "${old%%.*}" ] || exec git cat-file blob "$blob" ;;
esac
)sh";
// A new key may be given out only where nothing can be committed, since its content is not stored.
constexpr std::string_view kAnnexCleanForReading = "[ -n \"$new\" ] || exec cat\necho \"$new\"\n";
constexpr std::string_view kAnnexCleanForCommits = "exec git-annex smudge --clean -- \"$file\"\n";

bool is_ssh_address(std::string_view url) {
  return url.starts_with("ssh://") ||
         (url.find("://") == kNotFound && url.find(':') < url.find('/'));
}

// Changes settings so that what git would sign or filter outside is so inside, or fails.
class Safeguards {
 public:
  explicit Safeguards(SettingsSite& site) : site_(site) {}

  // Call it for each file, in git's order. Returns what to add at the end of that file.
  Settings for_file(const Settings& settings) {
    Settings added;
    add_for_filters(settings, added);
    add_for_signing(settings, added);
    return added;
  }

 private:
  bool is_sure_to_be_found(std::string_view command) const {
    const std::string_view program = command.substr(0, command.find(' '));
    if (site_.policy.image || contains(program, '/')) return false;
    const std::string path = search_path(site_.policy, site_.facts.caller);
    const auto has_it = [&](std::string_view bin) {
      return site_.resolver.resolve(bin, program).is_file();
    };
    const auto bins = split(path, ':');
    return std::any_of(bins.rbegin(), bins.rend(), has_it);
  }

  // Unless a filter is required, git takes the raw content when the filter fails.
  void add_for_filters(const Settings& settings, Settings& added) {
    std::map<std::string, bool> is_required;
    for (const auto& [section, name, key, value] : settings) {
      if (section != "filter" || !name) continue;
      if (key == "required") {
        if (const bool is_on = value.value_or("true") == "true";
            is_on || filters_.contains({*name, "any"}))
          is_required[*name] = is_on;
      } else if (value && !value->empty()) {
        is_required.emplace(*name, false);
        filters_.insert({{*name, key}, {*name, "any"}});
        if (!is_sure_to_be_found(*value))
          added.push_back({section, name, key, concat(kFilterAdvice, *value)});
      }
    }
    for (const auto& [name, required] : is_required) {
      if (required) continue;
      added.push_back({"filter", name, "required", "true"});
      // A required filter has to work in both directions.
      for (const char* key : {"clean", "smudge"}) {
        if (!filters_.contains({name, key})) added.push_back({"filter", name, key, "cat"});
      }
    }
  }

  void add_for_signing(const Settings& settings, Settings& added) {
    std::map<std::string, std::string> programs;  // by format
    bool signs = false;
    for (const auto& [section, format, key, value] : settings) {
      if (section == "gpg" && key == "program" && value)
        programs[format.value_or("openpgp")] = *value;
      signs = signs || key == "signingkey" || (key == "gpgsign" && value != "false");
    }
    for (const auto& [format, program] : {std::pair{"openpgp", "gpg"}, {"ssh", "ssh-keygen"}}) {
      if (signs && !signers_.contains(format)) programs.emplace(format, program);
    }
    for (const auto& [format, program] : programs) {
      signers_.insert(format);
      const std::string script =
          concat("#!/bin/sh\n", shell_quote(site_.facts.caller.expand(program)), kSignerEnd);
      added.push_back({"gpg", format, "program",
                       site_.put_aside(concat("/git-signer-", ++scripts_), {script, 0755})});
    }
  }

  SettingsSite& site_;
  std::set<std::pair<std::string, std::string>> filters_;  // the name, and a key that has a command
  std::set<std::string> signers_;
  size_t scripts_ = 0;
};

class Bringer {
 public:
  explicit Bringer(SettingsSite& site) : site_(site) {}

  void bring() {
    const bool has_system = bring_system();
    bring_default("ignore", "excludesfile");
    bring_default("attributes", "attributesfile");
    if (const auto named = caller_.variable("GIT_CONFIG_GLOBAL")) {
      const auto inside = bring_config(absolute_path(*named, caller_.folder, caller_.home), "", 0);
      variables_["GIT_CONFIG_GLOBAL"] = inside ? caller_.expand(inside->path) : "/dev/null";
    } else {
      bring_top(caller_.expand("$XDG_CONFIG_HOME/git/config"),
                caller_.expand("~/.config/git/config"));
      bring_top(caller_.expand("~/.gitconfig"), caller_.expand("~/.gitconfig"));
    }
    read_repository();
    find_hooks();
    give_lfs_a_store();
    give_annex_a_filter();
    if (!first_.empty()) {
      // Git reads this one first, so that a kept home's own config still has the last word.
      if (has_system) first_.insert(first_.begin(), {"include", {}, "path", "/etc/gitconfig"});
      variables_["GIT_CONFIG_SYSTEM"] = site_.put_aside("/gitconfig", {write_git_config(first_)});
      variables_.erase("GIT_CONFIG_NOSYSTEM");
    }
    safeguard_repository();
  }

 private:
  struct Inside {
    std::string path;  // as git's config names it
    bool is_as_wanted;
  };

  // Whether git inside is to read the file that it finds at /etc/gitconfig.
  bool bring_system() {
    const std::string off = lowercase(caller_.variable("GIT_CONFIG_NOSYSTEM").value_or(""));
    if (!contains(std::array<std::string_view, 5>{"", "0", "false", "no", "off"}, off)) {
      variables_["GIT_CONFIG_NOSYSTEM"] = "1";
      return false;
    }
    const bool is_images = site_.policy.image.has_value();
    if (is_images && site_.facts.git.folders.empty()) return true;
    const auto named = caller_.variable("GIT_CONFIG_SYSTEM");
    const std::string path =
        named ? absolute_path(*named, caller_.folder, caller_.home) : "/etc/gitconfig";
    const auto inside = bring_top(path, named ? "" : path);
    if (named && !inside) variables_["GIT_CONFIG_NOSYSTEM"] = "1";
    return is_images || (!named && inside && inside->is_as_wanted);
  }

  // Brings a config file that git reads unasked, and includes it if it is not where git looks.
  std::optional<Inside> bring_top(const std::string& path, const std::string& wanted) {
    auto inside = bring_config(path, wanted, 0);
    if (inside && !inside->is_as_wanted) first_.push_back({"include", {}, "path", inside->path});
    return inside;
  }

  void bring_default(const char* name, const char* key) {
    const auto inside = bring_named(caller_.expand(concat("$XDG_CONFIG_HOME/git/", name)),
                                    caller_.expand(concat("~/.config/git/", name)));
    if (inside && !inside->is_as_wanted)
      first_.insert(first_.begin(), {"core", {}, key, inside->path});
  }

  // `wanted` is empty where any path will do.
  Inside put(const std::string& wanted, const HostPath& file, std::string text, bool is_changed) {
    // Without mounts, nothing can lie over the original.
    const bool can_show_original = site_.has_mounts || !is_changed;
    if (!wanted.empty() && (can_show_original || !site_.shows(wanted)) &&
        site_.put_at(wanted, file, {text})) {
      // The home may be at another path inside.
      return {is_within(wanted, caller_.home) ? "~" + wanted.substr(caller_.home.size()) : wanted,
              true};
    }
    const bool is_kept_home = site_.facts.state && is_within(file.real, site_.facts.home.real);
    if (can_show_original && site_.is_in_place(file) && !is_kept_home) return {file.real, false};
    return {site_.put_aside(file.real, {std::move(text)}), false};
  }

  std::optional<Inside> bring_named(const std::string& path, const std::string& wanted) {
    const HostPath* file = site_.find(path);
    auto text = file ? site_.read_named(*file) : std::nullopt;
    if (!file || !text) return std::nullopt;
    return put(wanted, *file, std::move(*text), false);
  }

  // Paths inside are free of symlinks, and the file that "./" starts from may have moved.
  std::optional<std::string> real_condition(const std::string& condition,
                                            const HostPath& file) const {
    const size_t start = condition.find(':') + 1;
    std::string pattern = condition.substr(start);
    if (!condition.starts_with("gitdir")) return condition;
    if (pattern.starts_with("./")) pattern.replace(0, 1, parent_path(file.real));
    if (pattern.starts_with("~/")) pattern.replace(0, 1, caller_.home);
    if (!pattern.starts_with('/')) return condition;
    const size_t fixed = pattern.rfind('/', pattern.find_first_of("*?[\\"));
    if (fixed == 0) return condition;
    const std::string& folder = site_.resolver.resolve(pattern.substr(0, fixed)).real;
    const std::string rest = pattern.substr(fixed);
    // Without mounts a copy is at another path, so the condition is decided for the workspace.
    const auto& workspace = site_.facts.workspace;
    if (!site_.has_mounts && site_.policy.workspace.mode == WorkspaceMode::kCopy && workspace &&
        (rest == "/" || rest == "/**") && is_within(workspace->real, folder)) {
      return std::nullopt;
    }
    return concat(std::string_view(condition).substr(0, start), folder, rest);
  }

  // Brings the file that a setting names, and says if the original value would not lead to it.
  bool follow(GitSetting& setting, const std::string& path, const HostPath& file,
              const Strings& named, int depth) {
    if (!setting.value || setting.value->size() > 4096) return false;
    const std::string& value = *setting.value;
    const std::string target = normal_path(
        value.starts_with("~/") ? caller_.expand(value) : join_path(parent_path(path), value));
    std::optional<Inside> inside;
    if (setting.section == "include" || setting.section == "includeif") {
      const bool was_conditional =
          std::exchange(is_conditional_, is_conditional_ || setting.section == "includeif");
      inside = bring_config(target, target, depth + 1);
      is_conditional_ = was_conditional;
      if (setting.subsection) setting.subsection = real_condition(*setting.subsection, file);
      if (!setting.subsection) setting.section = "include";
    } else if ((value.starts_with('/') || value.starts_with("~/")) && contains(named, value) &&
               !site_.is_untrusted(file.real)) {
      inside = bring_named(target, target);
    }
    if (inside) setting.value = inside->path;
    return inside && !inside->is_as_wanted;
  }

  // With no key inside, a rewrite to ssh would only break what works over https.
  bool needs_missing_ssh(const GitSetting& setting) const {
    const auto gives_ssh = [&](const FoundGrant& grant) {
      return grant.kind == GrantKind::kSocket ||
             is_within(grant.source.real, join_path(site_.facts.home.real, ".ssh"));
    };
    const auto& grants = site_.facts.grants;
    const bool has_network =
        site_.policy.network.mode == NetworkMode::kHost || needs_relay(site_.policy);
    return setting.key == "insteadof" && is_ssh_address(setting.subsection.value_or("")) &&
           setting.value.value_or("").starts_with("http") && has_network && !site_.facts.state &&
           std::ranges::none_of(grants, gives_ssh);
  }

  std::optional<Inside> bring_config(const std::string& path, const std::string& wanted,
                                     int depth) {
    constexpr size_t kMostFiles = 1000;
    const HostPath* file = depth > kDeepestInclude ? nullptr : site_.find_to_cover(path);
    if (!file || brought_.size() > kMostFiles) return std::nullopt;
    if (const auto [known, is_new] = brought_.try_emplace(path); !is_new) return known->second;
    const auto original = read_if_regular(file->real);
    if (!original) return std::nullopt;
    if (!site_.find(path)) {
      site_.cover(*file, rebuild_settings(SettingsFormat::kGit, *original),
                  !is_system_path(file->real));
      return std::nullopt;
    }
    const GitConfig config = parse_git_config(*original);
    SettingsFilter filter("git", site_.proxies());
    Settings settings = sift_git(config, filter);
    Rebuilt& rebuilt = filter.result;
    std::erase_if(settings, [&](const GitSetting& setting) { return needs_missing_ssh(setting); });
    const Settings added = safeguards_.for_file(settings);
    bool is_changed = !added.empty();
    for (GitSetting& setting : settings) {
      if (setting.section == "core" && setting.key == "hookspath")
        site_.show_named(*file, {{NamedPath::kHooks, setting.value.value_or("")}});
      if (!is_conditional_) note(setting);
      is_changed |= follow(setting, path, *file, rebuilt.named_files, depth);
    }
    insert_after_their_kind(added, settings);
    rebuilt.text = git_text(settings, config.is_whole);
    if (rebuilt.withholds || !is_changed) {
      site_.cover(*file, rebuilt, !is_system_path(file->real));
    } else {
      site_.replace(*file, rebuilt.text);
    }
    if (!site_.is_granted(*file))
      return brought_[path] = put(wanted, *file, std::move(rebuilt.text), is_changed);
    first_.insert(first_.end(), added.begin(), added.end());
    return brought_[path] = put(wanted, *file, *original, false);
  }

  // Each goes after the last setting that it overrules, or else first, so that later includes still
  // win.
  static void insert_after_their_kind(const Settings& added, Settings& settings) {
    using Kind = std::pair<std::string, std::string>;
    const auto kind_of = [](const GitSetting& setting) {
      return Kind{setting.section, setting.subsection.value_or("openpgp")};
    };
    if (added.empty()) return;
    std::map<Kind, size_t> ends;
    for (size_t at = 0; at < settings.size(); ++at) ends[kind_of(settings[at])] = at + 1;
    std::multimap<size_t, const GitSetting*> places;
    for (const GitSetting& setting : added) places.emplace(ends[kind_of(setting)], &setting);
    Settings merged;
    auto next = places.begin();
    for (size_t at = 0; at <= settings.size(); ++at) {
      for (; next != places.end() && next->first == at; ++next) merged.push_back(*next->second);
      if (at < settings.size()) merged.push_back(std::move(settings[at]));
    }
    settings = std::move(merged);
  }

  // Keeps the last value of each setting that the methods below act on.
  void note(const GitSetting& setting) {
    const std::string value = setting.value.value_or("true");
    if (value.size() >= PATH_MAX) return;
    if (setting.section == "core" && setting.key == "hookspath") hooks_ = value;
    if (setting.section == "lfs" && setting.key == "storage") lfs_store_ = value;
    if (setting.section == "filter" && setting.subsection == "annex") has_annex_ = true;
    if (setting.section == "index" && setting.key == "sparse")
      site_.facts.settings.has_sparse_index = value == "true";
  }

  void read_repository() {
    const GitFacts& git = site_.facts.git;
    if (git.checkouts.empty() || git.checkouts.front().tree != site_.facts.workspace.value().real)
      return;
    const auto found = git.contents.find(git.folders.front().real);
    if (found == git.contents.end()) return;
    repository_ = found->first;
    const std::string own = join_path(git.checkouts.front().git_folder, "config.worktree");
    for (const GitEntry& entry : found->second) {
      if (entry.name != "config" &&
          !(entry.name.ends_with(".worktree") && join_path(repository_, entry.name) == own))
        continue;
      for (const GitSetting& setting : parse_git_config(entry.text).settings) note(setting);
    }
  }

  const HostPath& resolve_setting(std::string_view base, const std::string& path) const {
    return site_.resolver.resolve(base, path.starts_with("~/") ? caller_.expand(path) : path);
  }

  bool is_granted(const std::string& path, GrantKind kind) const {
    return std::ranges::any_of(site_.facts.grants, [&](const FoundGrant& grant) {
      return grant.kind == kind && grant.at.empty() && is_within(path, grant.source.real);
    });
  }

  // Git takes a folder of hooks that it cannot find for one that is empty.
  void find_hooks() {
    if (hooks_.empty() || repository_.empty()) return;
    const HostPath& folder = resolve_setting(site_.facts.workspace.value().real, hooks_);
    if (!folder.is_folder() || site_.shows(folder.real)) return keep_links(folder);
    if (!is_within(folder.real, repository_) && has_hook(site_.resolver, folder.real))
      site_.facts.settings.missing_hooks = folder.real;
  }

  void keep_links(const HostPath& path) {
    auto& links = site_.facts.settings.links;
    if (path.exists()) links.insert(links.end(), path.links.begin(), path.links.end());
  }

  // In the private home, git-lfs would make the store anew, and what a commit put there would be
  // lost.
  void replace_custom_lfs_store() {
    if (lfs_store_.empty() || repository_.empty()) return;
    const HostPath& store = resolve_setting(repository_, lfs_store_);
    if (store.real == join_path(repository_, "lfs")) return;
    const bool is_in_git = is_within(store.real, repository_);
    // With --git write, a grant of a part of the git folder lies in a folder that is thrown away.
    const std::string& to_write = is_in_git ? repository_ : store.real;
    const auto& workspace = site_.policy.workspace;
    const bool is_in_tree = !is_in_git && workspace.mode != WorkspaceMode::kRead &&
                            is_within(store.real, site_.facts.workspace.value().real);
    if (is_in_tree || is_granted(to_write, GrantKind::kWrite)) return keep_links(store);
    SettingsFacts& settings = site_.facts.settings;
    std::string inside = concat(kSpareSettingsFolder, "/lfs");
    if (workspace.mode == WorkspaceMode::kCopy) {
      inside = "lfs";  // what is put there comes back with the commits
    } else if (workspace.git == GitAccess::kWrite) {
      inside = "/dev/null/lfs";
      settings.read_only_lfs_store = to_write;
    }
    overrides_.push_back({"lfs", {}, "storage", std::move(inside)});
    if (!site_.resolver.resolve(store.real, "objects").is_folder()) return;
    if (!(is_in_git ? is_granted(store.real, GrantKind::kRead) : site_.shows(store.real))) {
      settings.missing_lfs_store = store.real;
    } else if (site_.has_mounts && !site_.policy.image) {
      const std::string lent = concat(kSpareSettingsFolder, "/lent/lfs");
      settings.links.push_back({lent, store.real});
      add_alternate(lent);
    }
  }

  void add_alternate(std::string_view folder) {
    std::string& list = variables_["GIT_ALTERNATE_OBJECT_DIRECTORIES"];
    list += concat(list.empty() ? "" : ":", folder);
  }

  void give_annex_a_filter() {
    const auto opens_it = [&](const FoundGrant& grant) {
      return grant.kind == GrantKind::kWrite && is_within(grant.source.real, repository_);
    };
    if (!has_annex_ || repository_.empty() || std::ranges::any_of(site_.facts.grants, opens_it))
      return;
    const std::string script =
        concat(kAnnexCleanStart, can_commit() ? kAnnexCleanForCommits : kAnnexCleanForReading);
    overrides_.push_back(
        {"filter", "annex", "clean", site_.put_aside("/annex-clean", {script, 0755}) + " %f"});
    // Its own passes the content through as well, but notes the file's name for a later checkout.
    if (!can_commit()) overrides_.push_back({"filter", "annex", "smudge", "cat"});
  }

  bool can_commit() const {
    const Policy& policy = site_.policy;
    return policy.workspace.git == GitAccess::kWrite ||
           policy.workspace.mode == WorkspaceMode::kCopy || !policy.filesystem.write.empty();
  }

  // To compare a file, as `git status` does, git-lfs writes it to its store first.
  void give_lfs_a_store() {
    replace_custom_lfs_store();
    const auto& workspace = site_.policy.workspace;
    if (workspace.git == GitAccess::kWrite || workspace.mode == WorkspaceMode::kCopy) return;
    for (const HostPath& folder : site_.facts.git.folders) {
      const auto opens_it = [&](const FoundGrant& grant) {
        return grant.kind == GrantKind::kWrite && is_within(grant.source.real, folder.real);
      };
      if (!site_.resolver.resolve(folder.real, "lfs").is_folder() ||
          std::ranges::any_of(site_.facts.grants, opens_it))
        continue;
      const std::string store = concat(kSpareSettingsFolder, "/lfs");
      const std::string file =
          site_.put_aside("/lfs-config", {write_git_config({{"lfs", {}, "storage", store}})});
      std::string condition = "gitdir:";
      for (const char c : folder.real)
        condition += contains(std::string_view("*?[\\"), c) ? std::string{'\\', c} : std::string{c};
      // With the slash, it matches the folder's worktrees and submodules.
      for (const char* end : {"", "/"})
        first_.push_back({"includeif", condition + end, "path", file});
    }
    lend_lfs_files();
  }

  // Git-lfs borrows from the lfs/objects beside each alternate. Git finds nothing in these ones.
  void lend_lfs_files() {
    for (const auto& [folder, entries] : site_.facts.git.contents) {
      for (const GitEntry& entry : entries) {
        const std::string path = join_path(folder, entry.name);
        if (path.ends_with("/lfs/objects") && !contains(path, ':'))
          add_alternate(parent_path(path));
      }
    }
  }

  // CI systems and dev containers set safe.directory in this way.
  GitConfig config_in_variables() const {
    GitConfig config;
    const auto count = parse_unsigned(caller_.variable("GIT_CONFIG_COUNT").value_or(""));
    for (size_t at = 0; at < count.value_or(0); ++at) {
      const auto name = caller_.variable(concat("GIT_CONFIG_KEY_", at));
      const auto value = caller_.variable(concat("GIT_CONFIG_VALUE_", at));
      if (!name || !value) break;
      config.settings.push_back(git_setting_named(*name));
      config.settings.back().value = *value;
    }
    return config;
  }

  // The repository's own config overrules every file, so its safeguards go in the environment.
  void safeguard_repository() {
    const HostFacts& facts = site_.facts;
    const auto folders = facts.workspace && can_commit()
                             ? find_git_folders(site_.resolver, facts.workspace->real)
                             : std::nullopt;
    SettingsFilter filter("git", site_.proxies());
    Settings settings = sift_git(config_in_variables(), filter);
    Settings all;
    if (folders) {
      const auto text = read_if_regular(join_path(folders->common.real, "config"));
      all = sift_git(parse_git_config(text.value_or("")), filter);
    }
    all.insert(all.end(), settings.begin(), settings.end());
    for (GitSetting& added : safeguards_.for_file(all)) settings.push_back(std::move(added));
    settings.insert(settings.end(), overrides_.begin(), overrides_.end());
    size_t count = 0;
    for (const auto& [section, name, key, value] : settings) {
      variables_[concat("GIT_CONFIG_KEY_", count)] =
          concat(section, name ? "." + *name : "", ".", key);
      variables_[concat("GIT_CONFIG_VALUE_", count)] = value.value_or("");
      variables_["GIT_CONFIG_COUNT"] = concat(++count);
    }
  }

  SettingsSite& site_;
  const Caller& caller_ = site_.facts.caller;
  std::map<std::string, std::string>& variables_ = site_.facts.settings.variables;
  Safeguards safeguards_{site_};
  Settings first_;  // leads to the files that are not where git looks
  std::map<std::string, std::optional<Inside>> brought_;
  bool is_conditional_ = false;  // the file being read applies only to some repositories
  std::string repository_;       // the workspace's git folder, if that shows
  std::string hooks_, lfs_store_;
  bool has_annex_ = false;
  Settings overrides_;  // of the repository's own config
};

}  // namespace

void bring_git_settings(SettingsSite& site) { Bringer(site).bring(); }

}  // namespace cordon
