#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "cli/commands.hpp"
#include "host/resolve.hpp"
#include "policy/values.hpp"
#include "workspace/changes/changes.hpp"
#include "workspace/changes/changes_folder.hpp"
#include "workspace/changes/kept_commits.hpp"
#include "workspace/git/plumbing.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kDiffHelp = R"(Usage: cordon diff DIR

Shows the changes that `cordon run --changes DIR` kept, as a patch that `git apply` accepts.
)";

constexpr std::string_view kApplyHelp = R"(Usage: cordon apply [--workspace PATH] DIR

Applies the changes that `cordon run --changes DIR` kept. If the workspace has changed underneath
them, it touches nothing.

  --workspace PATH          apply them here; needed unless you are in the run's workspace
)";

constexpr std::string_view kFingerprintHelp = R"(Usage: cordon fingerprint [DIR]

Prints a digest of the names, kinds, contents, executable bits and link targets in DIR, without
its .git. DIR defaults to the current folder.
)";

// The command's one folder, before or after its options. Only `apply` takes a `workspace`.
std::string take_folder(Arguments& arguments, std::string_view help, std::string fallback = "",
                        std::optional<std::string>* workspace = nullptr) {
  Strings words = read_words(arguments, [&] {
    if (!workspace || !arguments.is("--workspace")) help_or_refuse(arguments, help);
    *workspace = parse_path(arguments.value());
  });
  if (words.empty() || words[0].empty()) words = {std::move(fallback)};
  if (words.size() > 1 || words[0].empty()) throw Refusal("name one folder", "see --help");
  return words[0];
}

}  // namespace

int diff_command(Arguments& arguments) {
  const std::string folder = find_changes(take_folder(arguments, kDiffHelp), current_folder());
  KeptChanges kept(folder);
  // A command may have written either, and the folder may have come from anyone.
  Resolver resolver;
  const auto here = resolve_policy({}, current_caller(), resolver).policy.workspace.path;
  if (here) take_no_git_from(resolver.resolve(*here).real);
  take_no_git_from(kept.changes().workspace);
  std::signal(SIGPIPE, SIG_IGN);  // so that a reader that stops leaves no scratch folder behind
  try {
    write_patch(kept, STDOUT_FILENO);
  } catch (const SystemError& error) {
    if (error.code() != EPIPE) throw;
    return 128 + SIGPIPE;
  }
  name_kept_commits(folder);
  return 0;
}

int apply_command(Arguments& arguments) {
  Policy asked;
  const std::string folder = take_folder(arguments, kApplyHelp, "", &asked.workspace.path);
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
  apply_changes(kept, workspace);
  apply_kept_commits(changes, workspace);
  return 0;
}

int fingerprint_command(Arguments& arguments) {
  const auto keep = [](const std::string& path, bool) { return path != ".git"; };
  const std::string folder = take_folder(arguments, kFingerprintHelp, ".");
  path_from(current_folder(), folder);  // a deleted folder would pass for an empty one
  const Tree tree = scan_tree(folder, {keep, /*digests=*/true});
  write_all(STDOUT_FILENO, tree.fingerprint() + "\n");
  return 0;
}

}  // namespace cordon::cli
