#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "cli/commands.hpp"
#include "host/resolve.hpp"
#include "policy/values.hpp"
#include "workspace/changes/changes.hpp"
#include "workspace/changes/changes_folder.hpp"
#include "workspace/changes/kept_commits.hpp"
#include "workspace/changes/selection.hpp"
#include "workspace/git/plumbing.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kDiffHelp = R"(Usage: cordon diff [--stat] [--ignored] DIR [PATH...]

Shows the changes that `cordon run --changes DIR` kept, as a patch that `git apply` accepts. With
paths, it shows only the changes there. Files that git ignores are summed up in one line.

  --stat                    list the files and count their lines, in place of the patch
  --ignored                 show the files that git ignores too
)";

constexpr std::string_view kApplyHelp = R"(Usage: cordon apply [--workspace PATH] DIR [PATH...]

Applies the changes that `cordon run --changes DIR` kept. If the workspace has changed underneath
them, it touches nothing. With paths, it applies only the changes there, and keeps the rest.

  --workspace PATH          apply them here; needed unless you are in the run's workspace
)";

constexpr std::string_view kFingerprintHelp = R"(Usage: cordon fingerprint [DIR]

Prints a digest of the names, kinds, contents, executable bits and link targets in DIR, without
its .git. DIR defaults to the current folder.
)";

// Takes the folder off the front of a command's words.
std::string take_folder(Strings& words) {
  if (words.empty() || words[0].empty()) throw Refusal("name one folder", "see --help");
  std::string folder = std::move(words[0]);
  words.erase(words.begin());
  return folder;
}

// Narrows the changes to the paths that `words` name, if there are any, and returns those.
Paths select_paths(KeptChanges& kept, const Strings& words, const std::string& workspace) {
  Paths paths = paths_to_select(words, kept.changes(), workspace, current_folder());
  if (!paths.empty()) kept.narrow_to(changes_within(kept.changes(), paths));
  return paths;
}

// Lets a later apply know what is done, and says what is not.
void finish_partial_apply(const KeptChanges& kept, const std::string& changes, size_t others,
                          const std::string& workspace) {
  try {
    kept.note_applied_in(workspace);
  } catch (const SystemError& error) {
    say(concat(error.what(), "; so to apply more of these changes, name their paths"));
  }
  const bool has_commits = path_exists(path_in(changes, kChangesCommits));
  if (others == 0 && !has_commits) return;
  say(concat("only those paths were applied; cordon apply ", shell_quote(changes),
             " applies the rest", has_commits ? ", and brings back the commits" : ""));
}

}  // namespace

int diff_command(Arguments& arguments) {
  bool counts_lines = false, shows_ignored = false;
  Strings words = read_words(arguments, [&] {
    if (arguments.is("--stat")) {
      counts_lines = true;
    } else if (arguments.is("--ignored")) {
      shows_ignored = true;
    } else {
      help_or_refuse(arguments, kDiffHelp);
    }
  });
  const std::string folder = find_changes(take_folder(words), current_folder());
  KeptChanges kept(folder);
  // A command may have written either, and the folder may have come from anyone.
  Resolver resolver;
  const auto here = resolve_policy({}, current_caller(), resolver).policy.workspace.path;
  if (here) take_no_git_from(resolver.resolve(*here).real);
  take_no_git_from(kept.changes().workspace);
  const Paths paths = select_paths(kept, words, kept.changes().workspace);
  const Paths ignored = shows_ignored ? Paths() : without_named(kept.ignored(), paths);
  std::vector<Change> shown = kept.changes().list;
  const std::string summary = describe_ignored(shown, ignored);
  const std::string unshown = describe_what_no_patch_shows(shown, ignored);
  std::erase_if(shown, [&](const Change& change) { return is_covered(change.path, ignored); });
  kept.narrow_to(std::move(shown));
  std::signal(SIGPIPE, SIG_IGN);  // so that a reader that stops leaves no scratch folder behind
  try {
    (counts_lines ? write_statistics : write_patch)(kept, STDOUT_FILENO);
  } catch (const SystemError& error) {
    if (error.code() != EPIPE) throw;
    return 128 + SIGPIPE;
  }
  if (!summary.empty()) say(concat("not shown: ", summary, "; --ignored shows them"));
  if (!unshown.empty()) say("not shown in a patch: " + unshown);
  if (paths.empty()) name_kept_commits(folder);
  return 0;
}

int apply_command(Arguments& arguments) {
  Policy asked;
  Strings words = read_words(arguments, [&] {
    if (!arguments.is("--workspace")) help_or_refuse(arguments, kApplyHelp);
    asked.workspace.path = parse_path(arguments.value());
  });
  const std::string folder = take_folder(words);
  Resolver resolver;
  const auto found = resolve_policy(asked, current_caller(), resolver).policy.workspace.path;
  const std::string workspace = found ? resolver.resolve(*found).real : "";
  const std::string changes = find_changes(folder, workspace);
  KeptChanges kept(changes);
  // The folder may have come from anyone, so it cannot choose where Cordon writes.
  if (const std::string& made_in = kept.changes().workspace;
      !found || (!asked.workspace.path && workspace != made_in)) {
    throw Refusal(concat("these changes were made in ", quote(made_in), ", not here"),
                  concat("go there, or add --workspace ", shell_quote(made_in)));
  }
  const size_t all = kept.changes().list.size();
  const Paths paths = select_paths(kept, words, workspace);
  apply_changes(kept, workspace);
  const std::string summary =
      describe_ignored(kept.changes().list, without_named(kept.ignored(), paths));
  if (!summary.empty()) say("the changes included " + summary);
  if (paths.empty()) {
    apply_kept_commits(changes, workspace);
  } else {
    finish_partial_apply(kept, changes, all - kept.changes().list.size(), workspace);
  }
  return 0;
}

int fingerprint_command(Arguments& arguments) {
  const auto keep = [](const std::string& path, bool) { return path != ".git"; };
  const Strings words = read_words(arguments, [&] { help_or_refuse(arguments, kFingerprintHelp); });
  if (words.size() > 1) throw Refusal("name one folder", "see --help");
  const std::string folder = words.empty() || words[0].empty() ? "." : words[0];
  path_from(current_folder(), folder);  // a deleted folder would pass for an empty one
  const Tree tree = scan_tree(folder, {keep, /*digests=*/true});
  write_all(STDOUT_FILENO, tree.fingerprint() + "\n");
  return 0;
}

}  // namespace cordon::cli
