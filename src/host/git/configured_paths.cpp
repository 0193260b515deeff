#include "host/git/configured_paths.hpp"

#include <climits>

#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

// See githooks(5).
constexpr std::string_view kHookNames =
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg "
    "commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update "
    "proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc "
    "post-rewrite sendemail-validate post-index-change";

bool is_command(const GitSetting& setting) {
  const std::string_view key = setting.key;
  if (setting.section == "alias") return setting.value.value_or("").starts_with('!');
  return setting.section == "pager" || key.ends_with("command") || key.ends_with("cmd") ||
         key.ends_with("filter") || key.ends_with("hook") ||
         (key == "path" && setting.subsection && setting.section != "submodule") ||
         contains(split("fsmonitor editor pager askpass gitproxy external textconv driver program "
                        "helper uploadpack receivepack update tunnel clean smudge process",
                        ' '),
                  key);
}

// Expands "~/" and "~NAME/" as git does.
std::string with_home(const Caller& caller, const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::string name = path.substr(1, path.find('/') - 1);
  std::string home = name.empty() ? caller.home : name == caller.name ? caller.account_home : "";
  for (const auto line : split(caller.passwd, '\n')) {
    if (!home.empty() || !line.starts_with(name + ":")) continue;
    const std::string_view before_shell = line.substr(0, line.rfind(':'));
    home = before_shell.substr(before_shell.rfind(':') + 1);
  }
  return home.empty() ? path : home + path.substr(name.size() + 1);
}

}  // namespace

bool has_hook(Resolver& resolver, const std::string& folder) {
  return std::ranges::any_of(split(kHookNames, ' '), [&](std::string_view name) {
    const HostPath& hook = resolver.resolve(folder, name);
    return hook.is_file() && (hook.mode & 0111) != 0;
  });
}

std::vector<ConfiguredPath> ConfiguredPaths::find(const std::string& tree,
                                                  const GitFolders* folders) {
  tree_ = tree;
  for (const char* file : {"/etc/gitconfig", "~/.gitconfig", "$XDG_CONFIG_HOME/git/config",
                           "$GIT_CONFIG_GLOBAL", "$GIT_CONFIG_SYSTEM"}) {
    const std::string path = caller_.expand(file);
    if (!path.empty()) add_config(resolver_.resolve(path), 0);
  }
  if (folders) {
    add_config(resolver_.resolve(folders->common.real, "config"), 0);
    add_config(resolver_.resolve(folders->own.real, "config.worktree"), 0);
    add_hooks(resolver_.resolve(folders->common.real, "hooks"));
  }
  std::vector<ConfiguredPath> paths;
  for (auto& entry : std::exchange(found_, {})) paths.push_back(std::move(entry.second));
  return paths;
}

const HostPath& ConfiguredPaths::resolve(std::string_view base, const std::string& path) {
  return resolver_.resolve(base, with_home(caller_, path));
}

// Returns whether the path is new. It collects the symlinks of every route there, to be guarded.
bool ConfiguredPaths::add(const HostPath& path, ConfiguredPath::Kind kind) {
  const auto [entry, is_new] = found_.try_emplace(path.real, ConfiguredPath{path, kind});
  auto& links = entry->second.path.links;
  if (!is_new) links.insert(links.end(), path.links.begin(), path.links.end());
  return is_new;
}

void ConfiguredPaths::add_config(const HostPath& file, int depth) {
  if (!add(file, ConfiguredPath::kConfig)) return;
  const auto [config, is_new] = configs_.try_emplace(file.real);
  if (is_new && file.is_file())
    config->second = parse_git_config(read_if_regular(file.real).value_or(""));
  for (const GitSetting& setting : config->second.settings) {
    const std::string value = setting.value.value_or("");
    if (value.empty() || value.size() >= PATH_MAX) continue;
    if (setting.section.starts_with("include") && setting.key == "path") {
      if (depth == kDeepestInclude) continue;
      add_config(resolve(parent_path(file.real), value), depth + 1);
      // Git starts from the symlink's folder, where the file was named through one.
      if (!file.links.empty())
        add_config(resolve(parent_path(file.links.back().path), value), depth + 1);
    } else if (setting.section == "core" && setting.key == "hookspath") {
      add_hooks(resolve(tree_, value));
    } else if (setting.section == "init" && setting.key == "templatedir") {
      add(resolve(tree_, value));
    } else if (is_command(setting)) {
      add_programs_in(value);
    }
  }
}

void ConfiguredPaths::add_hooks(const HostPath& folder) {
  // If the hooks folder holds the whole tree, to guard all of it would leave nothing writable.
  if (is_within(tree_, folder.real)) {
    for (const auto name : split(kHookNames, ' ')) add(resolver_.resolve(folder.real, name));
    return;
  }
  // Husky's hooks, in a folder of this name, only start the scripts beside that folder.
  const std::string above(parent_path(folder.real));
  if (base_name(folder.real) == "_" && !is_within(tree_, above)) add(resolver_.resolve(above));
  if (!add(folder) || !folder.is_folder()) return;
  for (const auto& name : list_folder(folder.real)) {
    if (name.ends_with(".sample")) continue;
    const HostPath& hook = resolver_.resolve(folder.real, name);
    if (hook.real != join_path(folder.real, name) && !hook.is_folder()) add(hook);
  }
}

// Adds the program and its first argument, which may be a script, as in "python3 -u clean.py".
void ConfiguredPaths::add_programs_in(const std::string& command) {
  std::string plain = command;
  std::erase_if(plain,
                [](char letter) { return letter == '"' || letter == '\'' || letter == '!'; });
  size_t position = 0;
  for (const auto word : split(plain, ' ')) {
    if (word.starts_with('-') || word.find('=') != kNotFound) continue;
    const bool is_path = word.find('/') != kNotFound;
    // A first word with no slash is looked for on PATH.
    if (++position == 1 && !is_path) continue;
    const HostPath& path = resolve(tree_, std::string(word));
    const bool may_come = is_path && !path.exists() && word.find("://") == kNotFound;
    if (may_come || path.is_file()) add(path);
    if (position == 2) break;
  }
  // Git runs a program's path as it stands if it can, spaces and all.
  if (command.find('/') == kNotFound) return;
  if (const HostPath& whole = resolve(tree_, command); whole.is_file()) add(whole);
}

}  // namespace cordon
