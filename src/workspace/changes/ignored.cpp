#include "workspace/changes/ignored.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/scratch.hpp"
#include "workspace/git/repository.hpp"

namespace cordon {
namespace {

bool is_folder_only(const Change& change) {
  return !change.before.has_content() && !change.after.has_content();
}

Paths ask_git_what_it_ignores(const Changes& changes) {
  PathKinds paths;
  for (const Change& change : changes.list) {
    paths[change.path] = is_folder_only(change);
    auto folder = folder_of(change.path);
    while (!folder.empty() && paths.emplace(folder, true).second) folder = folder_of(folder);
  }
  const ScratchFolder scratch;
  const HostFacts facts{.caller = current_caller()};
  Repository repository(changes.workspace, scratch.path() + "/git", facts);
  if (!repository.exists() && !path_exists(changes.workspace + "/.gitignore")) return {};
  return repository.ignored_among(paths);
}

}  // namespace

Paths find_ignored(const Changes& changes) try {
  Paths ignored = changes.list.empty() ? Paths() : ask_git_what_it_ignores(changes);
  // A tracked file may lie in an ignored folder.
  for (const Change& change : changes.list) {
    if (ignored.contains(change.path)) continue;
    for (auto folder = folder_of(change.path); !folder.empty(); folder = folder_of(folder)) {
      if (const auto found = ignored.find(folder); found != ignored.end()) ignored.erase(found);
    }
  }
  Paths outermost;
  for (const auto& path : ignored) {
    if (!is_covered(path, outermost)) outermost.insert(outermost.end(), path);
  }
  return outermost;
} catch (const Refusal&) {
  return {};
} catch (const SystemError&) {
  return {};
}

}  // namespace cordon
