#include "host/env_files.hpp"

#include <set>

#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

Strings env_names_in(const std::string& folder) {
  Strings names = list_folder(folder);
  std::erase_if(names, std::not_fn(is_env_name));
  std::ranges::sort(names);
  return names;
}

bool is_template(std::string_view path) {
  return contains(split("example sample template dist", ' '), path.substr(path.rfind('.') + 1));
}

// A run marks the repositories that its command makes. One that git would not take gets no mark.
bool may_be_commands(Resolver& resolver, const GitFolders& git) {
  const auto has = [&](const std::string& folder, const char* mark) {
    const HostPath& found = resolver.resolve(folder, mark);
    return found.error != ENOENT || !found.links.empty();
  };
  for (std::string folder = git.own.real; folder != "/";
       folder = std::string(parent_path(folder))) {
    if (folder != git.common.real && base_name(folder) != ".git") continue;
    const HostPath& refs = resolver.resolve(folder, "refs");
    if (!is_git_folder(resolver, folder) || !refs.is_folder() || !refs.links.empty() ||
        has(folder, kMadeByCommand) || has(folder, kBegunByCommand)) {
      return true;
    }
  }
  return false;
}

// Returns those of the absolute `paths` that the repository around `folder` tracks.
std::set<std::string> tracked_among(Resolver& resolver, const std::string& folder,
                                    const Strings& paths) {
  const auto tree = find_working_tree(resolver, folder);
  const auto git = tree ? find_git_folders(resolver, *tree) : std::nullopt;
  const auto checkout = tree && git ? checkout_at(resolver, *tree) : std::nullopt;
  if (!git || !checkout) return {};
  std::set<std::string> tracked;
  for (const IndexedFile& file : tracked_files(*checkout, paths)) {
    // `git add` in a sandbox takes a masked file as empty, which must not unmask it in the next.
    const bool is_believed =
        !names_content(file, "") && (is_template(file.path) || !may_be_commands(resolver, *git));
    const auto content = is_believed ? std::nullopt : read_if_regular(file.path);
    if (is_believed || (content && names_content(file, *content))) tracked.insert(file.path);
  }
  return tracked;
}

}  // namespace

bool is_env_name(std::string_view name) {
  return name == ".env" || name == ".envrc" || name.starts_with(".env.");
}

std::vector<HostPath> untracked_env_files(Resolver& resolver, const std::string& folder) {
  std::vector<std::pair<std::string, const HostPath*>> candidates;
  Strings paths;
  // A warm sandbox outlasts new files in the folder, unless they change this answer.
  for (const auto& name : observed([folder] { return env_names_in(folder); })) {
    const HostPath& found = resolver.resolve(folder, name);
    // A folder of that name is a virtualenv. Some password managers serve the file from a FIFO.
    if (!found.is_file() && !(found.exists() && S_ISFIFO(found.mode))) continue;
    // A symlink of the workspace's must not take a file of the system from the command.
    if (found.escapes(folder) && is_system_path(found.real)) continue;
    candidates.emplace_back(join_path(folder, name), &found);
    paths.insert(paths.end(), {candidates.back().first, found.real});
  }
  std::vector<HostPath> files;
  if (candidates.empty()) return files;
  const auto tracked = tracked_among(resolver, folder, paths);
  for (const auto& [path, found] : candidates) {
    if (!tracked.contains(path) && !tracked.contains(found->real)) files.push_back(*found);
  }
  return files;
}

void name_hidden_env_files(const Policy& policy, const HostFacts& facts) {
  const std::string& here = facts.caller.folder;
  const bool cannot_read_only =
      policy.backend == BackendKind::kLandlock && policy.workspace.mode != WorkspaceMode::kRead;
  for (const HostPath& file : facts.env_files) {
    const std::string path =
        parent_path(file.real) == here ? std::string(base_name(file.real)) : file.real;
    say(concat(quote(path), " was hidden, since it may hold credentials; if the command needs it, ",
               "add ", cannot_read_only ? "--write " : "--read ", shell_quote(path)));
  }
}

}  // namespace cordon
