#include "workspace/commits/return_index.hpp"

#include <charconv>
#include <csignal>
#include <set>

#include "base/file.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
#include "workspace/commits/git_data.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

constexpr std::string_view kSubmoduleMode = "160000";
// A longer one could not be guarded, and would have later runs refused.
constexpr size_t kLongestSubmodulePath = 3000;

std::string_view object_of(std::string_view entry) { return split(entry, ' ').at(1); }

std::set<std::string, std::less<>> present_blobs(const GitPlumbing& git,
                                                 const IndexChanges& changes) {
  std::set<std::string, std::less<>> present;
  for (auto& object : git.look_up(staged_blobs(changes))) {
    if (object.type == "blob") present.insert(std::move(object.name));
  }
  return present;
}

// Tells whether git would drop a file of the index above or beneath `path` to make room for it.
bool displaces(const Index& index, const std::string& path, const Staged& staged) {
  const auto shares_stage = [&](const Staged& other) {
    for (const auto& one : staged.entries) {
      const auto is_alike = [&](const std::string& entry) { return entry.back() == one.back(); };
      if (std::ranges::any_of(other.entries, is_alike)) return true;
    }
    return false;
  };
  for (auto folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
    const auto above = index.find(std::string(folder));
    if (above != index.end() && shares_stage(above->second)) return true;
  }
  const std::string prefix = path + "/";
  for (auto at = index.lower_bound(prefix); at != index.end() && at->first.starts_with(prefix);
       ++at) {
    if (shares_stage(at->second)) return true;
  }
  return false;
}

// Git notes an intent only for a file that it finds.
void add_intents(const GitPlumbing& git, const Strings& paths) {
  if (paths.empty()) return;
  for (const auto& path : paths) {
    const std::string file = path_in(git.tree(), path);
    try {
      make_folders(std::string(parent_path(file)));
      open_file(file, O_WRONLY | O_CREAT, 0644);
    } catch (const SystemError&) {
      return;  // an index that git wrote has no such path
    }
  }
  git.attempt({"add", "-N", "-f", "--pathspec-from-file=-", "--pathspec-file-nul"},
              join(paths, kNul));
}

// Some of git's commands take a file for changed until its status has been noted. A FIFO in the
// tree could stop git for good, and `git status` does the same work, so this is only tried.
void note_file_status(const GitPlumbing& git, const std::string& tree) {
  constexpr int kPatienceMs = 5000;
  if (access(tree.c_str(), X_OK) < 0) return;
  // The user's git may compare only times and sizes. With that setting, this git marks each edit
  // that the user's would miss once the index has a newer time.
  HostCommand command =
      git.with_tree(tree, tree)
          .command({"-c", "core.checkStat=minimal", "-c", "core.trustctime=false", "update-index",
                    "-q", "--unmerged", "--ignore-submodules", "--refresh"});
  Pipe alive = make_pipe();
  command.descriptors[3] = alive.write.get();
  Process child = spawn(command);
  alive.write.reset();
  if (!readable_within(alive.read.get(), kPatienceMs)) child.signal(SIGTERM);
  child.wait();
}

}  // namespace

Index read_index(const GitPlumbing& git) {
  constexpr uint32_t kIntent = 1U << 29, kSkipped = 1U << 30;
  constexpr std::string_view kFlags = "flags: ";
  const std::string listing = git.run({"ls-files", "-z", "--stage", "--debug"});
  Index index;
  for (size_t at = 0; at < listing.size();) {
    const size_t tab = listing.find('\t', at), end = listing.find('\0', at);
    const size_t flags_at = listing.find(kFlags, end), next = listing.find('\n', flags_at);
    if (next == std::string::npos || tab > end) {
      throw GitFailed("git lists an index in a way that Cordon does not know", "upgrade Cordon");
    }
    uint32_t flags = 0;
    std::from_chars(&listing[flags_at + kFlags.size()], &listing[next], flags, 16);
    Staged& staged = index.try_emplace(index.end(), listing.substr(tab + 1, end - tab - 1))->second;
    staged.entries.push_back(listing.substr(at, tab - at));
    staged.is_intent = (flags & kIntent) != 0;
    staged.is_skipped = (flags & kSkipped) != 0;
    at = next + 1;
  }
  return index;
}

IndexChanges compare_indexes(const Index& before, const Index& after) {
  IndexChanges changes;
  for (const auto& [path, staged] : before) {
    if (!after.contains(path)) changes[path].before = staged;
  }
  for (const auto& [path, staged] : after) {
    const auto old = before.find(path);
    if (old == before.end()) {
      changes[path].after = staged;
    } else if (!old->second.has_content_of(staged)) {
      changes[path] = {old->second, staged};
    }
  }
  return changes;
}

Strings staged_blobs(const IndexChanges& changes) {
  Strings blobs;
  for (const auto& [path, change] : changes) {
    for (const auto& entry : change.after.entries) {
      if (!entry.starts_with(kSubmoduleMode)) blobs.emplace_back(object_of(entry));
    }
  }
  return blobs;
}

Strings new_submodules(const IndexChanges& changes) {
  const auto is_submodule = [](const Staged& staged) {
    return std::ranges::any_of(staged.entries,
                               [](const auto& entry) { return entry.starts_with(kSubmoduleMode); });
  };
  Strings paths;
  for (const auto& [path, change] : changes) {
    if (is_submodule(change.after) && !is_submodule(change.before)) paths.push_back(path);
  }
  return paths;
}

Strings return_index(const GitPlumbing& git, const std::string& git_folder, const std::string& tree,
                     const IndexChanges& changes) {
  const std::string index = git_folder + "/index";
  const std::string draft = git.scratch() + "/index-draft";
  remove_tree(draft);
  if (path_exists(index)) copy_with_time(open_file(index, O_RDONLY).get(), draft);
  struct stat former {};
  const bool had_index = stat(draft.c_str(), &former) == 0;
  const GitPlumbing drafting = git.with("GIT_INDEX_FILE", draft);
  Index host = read_index(drafting);
  const auto present = present_blobs(git, changes);
  const bool is_sparse =
      git.format().is_sparse || GitFormat::read(git_folder + "/config.worktree").is_sparse;

  std::string removals, additions;
  Strings passed_over, accepted, intents, skipped;
  for (const auto& [path, change] : changes) {
    const Staged& after = change.after;
    if (host[path].has_content_of(after)) continue;
    const auto is_sound = [&, length = path.size()](const std::string& entry) {
      if (entry.starts_with(kSubmoduleMode)) return length <= kLongestSubmodulePath;
      // A partial clone lacks what lies outside its sparse checkout.
      return after.is_intent || (after.is_skipped && is_sparse) ||
             present.contains(object_of(entry));
    };
    if (!host[path].has_content_of(change.before) || !is_safe_path(path) ||
        !std::ranges::all_of(after.entries, is_sound)) {
      passed_over.push_back(path);
      continue;
    }
    accepted.push_back(path);
    host.erase(path);
  }
  for (const auto& path : accepted) {
    const Staged& after = changes.at(path).after;
    if (displaces(host, path, after)) {
      passed_over.push_back(path);
      continue;
    }
    // One entry of stage 0 takes the place of any others by itself.
    if (after.is_intent || after.entries.size() != 1 || !after.entries[0].ends_with(" 0"))
      removals += concat("0 ", git.format().no_object(), "\t", path, kNul);
    if (after.is_intent) {
      intents.push_back(path);
      continue;
    }
    for (const auto& entry : after.entries) additions += concat(entry, "\t", path, kNul);
    if (after.is_skipped && is_sparse) skipped.push_back(path);
  }
  if (removals.empty() && additions.empty()) return passed_over;
  drafting.run({"update-index", "-z", "--index-info"}, removals + additions);
  if (!skipped.empty())
    drafting.attempt({"update-index", "--skip-worktree", "-z", "--stdin"}, join(skipped, kNul));
  add_intents(drafting, intents);
  if (had_index) restore_time(draft, former);
  note_file_status(drafting, tree);
  if (path_exists(draft))
    put_in_place(open_file(draft, O_RDONLY).get(), index, /*keeps_mode=*/true);
  return passed_over;
}

}  // namespace cordon
