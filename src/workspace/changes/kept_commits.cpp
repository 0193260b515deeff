#include "workspace/changes/kept_commits.hpp"

#include <cstdio>
#include <optional>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "host/git/facts.hpp"
#include "host/resolver.hpp"
#include "policy/options.hpp"
#include "workspace/commits/git_data.hpp"
#include "workspace/commits/git_record.hpp"
#include "workspace/commits/git_return.hpp"
#include "workspace/commits/return_index.hpp"
#include "workspace/commits/return_objects.hpp"
#include "workspace/commits/return_refs.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/git/plumbing.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

// Empty files in a kept git folder. The first says that the command created the repository, and
// the second that this one borrowed objects and the command could read the workspace's.
constexpr const char *kIsNew = "new", *kBorrows = "borrows";

struct KeptGitFolder {
  std::string folder;
  GitRecord record;
  bool is_new;
};

std::vector<KeptGitFolder> kept_in(const std::string& changes) {
  std::vector<KeptGitFolder> all;
  Resolver resolver;
  const std::string top = resolver.resolve(path_from(current_caller().folder, changes)).real;
  Strings names = list_folder(path_in(top, kChangesCommits));
  std::ranges::sort(names);
  for (const auto& name : names) {
    const std::string folder = concat(top, "/", kChangesCommits, "/", name);
    for (const char* part : {kBaseGit, kPrivateGit}) {
      if (resolver.resolve(folder, part).links.empty()) continue;
      throw Refusal(concat("the kept changes are damaged: ", quote(folder), " has a symlink"),
                    "run the command again");
    }
    auto record = read_git_record(folder);
    if (!record) continue;
    const bool is_new = path_exists(path_in(folder, kIsNew)) && record->checkouts.size() == 1;
    all.push_back({folder, std::move(*record), is_new});
  }
  // A new repository may be a clone that needs the commits of the others.
  std::ranges::stable_sort(all, {}, &KeptGitFolder::is_new);
  return all;
}

struct GitDataPair {
  GitData base, left;
};
GitDataPair copy_work(const std::string& from, const std::string& to,
                      const GitDataOptions& options) {
  return {copy_git_data(path_in(from, kBaseGit), path_in(to, kBaseGit), options),
          copy_git_data(path_in(from, kPrivateGit), path_in(to, kPrivateGit), options)};
}

Strings describe_moves(const GitDataPair& work, const std::string& name, const GitRecord& record,
                       const std::string& scratch) {
  const std::string base = path_in(work.base.top, name), left = path_in(work.left.top, name);
  const GitPlumbing git(format_of_data(base), scratch, record.workspace);
  const auto refs_of = [&](const std::string& folder) {
    RefState state{git.in(folder).refs()};
    for (const auto& checkout : record.checkouts) {
      if (checkout.inside != name && folder_of(checkout.inside) != path_in(name, "worktrees"))
        continue;
      const GitHead head = git.in(concat(folder, "/", checkout.inside.substr(name.size()))).head();
      if (head.branch.empty()) state.refs["HEAD"] = head.commit;
    }
    return state;
  };
  Strings moves;
  for (const auto& [ref, object] : compare_refs(refs_of(base), refs_of(left))) {
    if (ref == "HEAD" && object.empty()) continue;
    moves.push_back(concat(quote(ref), name.empty() ? "" : concat(" of ", quote(name)),
                           object.empty() ? " is deleted" : " goes to " + object.substr(0, 12)));
  }
  return moves;
}

// Finds the git folder that has the record's checkouts here, which may be another clone's.
std::optional<HostPath> fit_to_workspace(GitRecord& record, const std::string& workspace,
                                         const GitFacts& git) {
  std::optional<HostPath> host;
  std::vector<GitRecord::Checkout> found;
  for (const auto& checkout : record.checkouts) {
    const auto here =
        std::ranges::find(git.checkouts, path_in(workspace, checkout.tree), &Checkout::tree);
    if (here == git.checkouts.end()) continue;
    for (const HostPath& folder : git.folders) {
      const bool is_wider = !host || is_within(host->real, folder.real);
      if (found.empty() && is_wider && is_within(here->git_folder, folder.real)) host = folder;
    }
    if (!host || !is_within(here->git_folder, host->real)) continue;
    found.push_back(
        {checkout.inside, path_within(here->git_folder, host->real).value_or(""), checkout.tree});
  }
  record = {workspace, std::move(found)};
  return host;
}

// Copies the work with copy_git_data(). Returns nothing if the git folder is gone.
std::optional<GitDataPair> data_in(const std::string& folder, const std::string& to) {
  const auto whole_copy = read_link(path_in(folder, kWholeCopy));
  const HostPath left = Resolver().resolve(whole_copy.value_or(path_in(folder, kPrivateGit)));
  if (!left.is_folder() || !left.links.empty()) return std::nullopt;
  const GitDataOptions options{.may_link = true,
                               .original = read_link(path_in(folder, kOriginalGit)).value_or("")};
  return GitDataPair{copy_git_data(path_in(folder, kBaseGit), path_in(to, kBaseGit), options),
                     copy_git_data(left.real, path_in(to, kPrivateGit), options)};
}

bool has_commits(const GitDataPair& work) {
  return std::ranges::any_of(work.left.repositories, [&](auto& one) {
    return !has_same_data(work.base, work.left, one.first, /*but_index=*/true);
  });
}

// Git rewrites an index even to note the status of files, so other bytes do not tell.
bool has_staged(const GitDataPair& work, const GitRecord& record, const std::string& scratch) {
  size_t number = 0;
  for (const auto& [name, repository] : work.left.repositories) {
    if (has_same_data(work.base, work.left, name)) continue;
    const GitPlumbing git(format_of_data(path_in(work.base.top, name)),
                          concat(scratch, "/", number++), record.workspace);
    for (const auto& checkout : record.checkouts) {
      const std::string left = path_in(work.left.top, checkout.inside);
      if (!contains(repository.checkouts, checkout.inside) || !path_exists(left + "/index"))
        continue;
      const Index before = read_index(git.in(path_in(work.base.top, checkout.inside)));
      if (!compare_indexes(before, read_index(git.in(left))).empty()) return true;
    }
  }
  return false;
}

std::string add_kept_folder(const std::string& changes) {
  const std::string commits = path_in(changes, kChangesCommits);
  std::string kept = concat(commits, "/", list_folder(commits).size());
  make_folders(kept);
  return kept;
}

bool is_new_repository(const TreeCopy& copy, const std::string& git_folder) {
  const auto has = [&](const char* name, mode_t kind) {
    const auto found = copy.locate(path_in(git_folder, name));
    return found && found->top == copy.upper() && !found->merged_with &&
           (found->status.st_mode & S_IFMT) == kind;
  };
  return base_name(git_folder) == ".git" && !TreeCursor(copy.source()).status(git_folder) &&
         !copy.leaves_out(git_folder) && has("HEAD", S_IFREG) && has("objects", S_IFDIR);
}

void keep_new_repository(const TreeCopy& copy, const std::string& git_folder,
                         const std::string& workspace, bool saw_workspace_objects,
                         const std::string& kept) {
  copy_git_data(path_in(copy.upper(), git_folder), path_in(kept, kPrivateGit), {.may_link = true});
  create_file(path_in(kept, kIsNew), 0644, "");
  if (saw_workspace_objects && copy.locate(git_folder + "/objects/info/alternates"))
    create_file(path_in(kept, kBorrows), 0644, "");
  std::string masked;
  for (const auto& path : copy.withheld()) masked.append(path).push_back('\0');
  create_file(path_in(kept, kMaskedPaths), 0644, masked);
  write_git_record(kept, {workspace, {{"", "", std::string(folder_of(git_folder))}}});
}

// A repository that a command created in a copy has no counterpart on the host. The host's git
// makes an empty one, and the command's work then comes back into that as into any other.

// Makes the folder `tree` with an empty repository in it, and returns that one's git folder. It has
// the same storage format as the git data in `model`.
std::string init_git_folder(const std::string& tree, const std::string& model,
                            const std::string& workspace) {
  const GitFormat format = format_of_data(model);
  std::string git_folder = tree + "/.git";
  GitPlumbing({}, tree, workspace)
      .in(git_folder)
      .with("GIT_COMMON_DIR", git_folder)
      .with("GIT_DEFAULT_HASH", format.is_sha256 ? "sha256" : "sha1")
      .with("GIT_DEFAULT_REF_FORMAT", format.has_reftable ? "reftable" : "files")
      .with_tree(tree, tree)
      .run({"init", "--quiet", "--template="});
  // Only a repository that is shallow already takes new shallow commits.
  if (path_exists(model + "/shallow")) open_file(git_folder + "/shallow", O_WRONLY | O_CREAT, 0666);
  return git_folder;
}

// Returns the .git of the folder `tree` in the workspace. If there is none, it first becomes a copy
// of `empty`. Returns nothing if `tree` is missing, or a symlink or a file is in the way.
std::optional<HostPath> add_git_folder(const std::string& workspace, const std::string& tree,
                                       const std::string& empty) {
  const HostPath top = Resolver().resolve(path_in(workspace, tree));
  if (!top.is_folder() || !top.links.empty()) return std::nullopt;
  const std::string git_folder = top.real + "/.git";
  if (!path_exists(git_folder)) {
    // It is built under another name, so that a kill cannot leave half a repository.
    const std::string draft = concat(top.real, "/.", random_name());
    const auto owner = owner_of_files_in(top);
    copy_git_data(empty, draft, {.owner = owner});
    check(rename(concat(draft, "/config", kInert).c_str(), (draft + "/config").c_str()), "make",
          git_folder);
    // As after a run on the real tree, the mark tells later runs not to trust its index.
    const std::string mark = path_in(draft, tree.empty() ? kBegunByCommand : kMadeByCommand);
    open_file(mark, O_WRONLY | O_CREAT | O_EXCL, 0644);
    give_to(owner, mark);
    check(rename(draft.c_str(), git_folder.c_str()), "make", git_folder);
  }
  HostPath found = Resolver().resolve(git_folder);
  return found.is_folder() && found.links.empty() ? std::optional(std::move(found)) : std::nullopt;
}

// Lets the return take from the workspace's own repository what a clone of it has only borrowed.
void lend_workspace_objects(const std::string& workspace, const std::string& work,
                            const std::optional<Identity>& owner) {
  Resolver resolver;
  const auto own = find_git_folders(resolver, workspace);
  if (!own) return;
  const std::string held = concat(work, "/", kHeldObjects, "/objects");
  make_folders_for(owner, held);
  hold_objects(own->common.real + "/objects", held);
}

}  // namespace

Paths keep_commits(const TreeCopy& copy, Paths git_folders, const std::string& workspace,
                   const std::string& changes) {
  const std::string layers(parent_path(parent_path(copy.upper())));
  bool saw_workspace_objects = false;
  for (const auto& name : list_folder(layers)) {
    const std::string folder = path_in(layers, name);
    const auto record = name.starts_with(kGitInCopy) ? read_git_record(folder) : std::nullopt;
    if (!record) continue;
    for (const auto& checkout : record->checkouts) saw_workspace_objects |= checkout.tree.empty();
    const std::string data = folder + "/data";
    remove_tree(data);  // of an attempt that was killed
    try {
      const auto work = data_in(folder, data);
      if (!work || !(has_commits(*work) || has_staged(*work, *record, data))) continue;
    } catch (const Refusal& refusal) {
      say(concat("--changes leaves out the commits: ", refusal.what()));
      continue;
    }
    const std::string kept = add_kept_folder(changes);
    copy_work(data, kept, {.may_link = true});
    copy_masked_paths(folder, kept);
    write_git_record(kept, *record);
  }
  std::erase_if(git_folders, [&](const std::string& folder) {
    if (!is_new_repository(copy, folder)) return false;
    keep_new_repository(copy, folder, workspace, saw_workspace_objects, add_kept_folder(changes));
    return true;
  });
  return git_folders;
}

void name_kept_commits(const std::string& changes) {
  constexpr size_t kMostNamed = 20;
  for (const auto& [folder, record, is_new] : kept_in(changes)) {
    if (is_new) {
      say(concat("cordon apply also brings back the new repository ",
                 quote(path_in(record.checkouts[0].tree, ".git"))));
      continue;
    }
    const ScratchFolder scratch;
    const GitDataPair work = copy_work(folder, scratch.path(), {.may_link = true});
    Strings moves;
    size_t number = 0;
    for (const auto& [name, repository] : work.left.repositories) {
      if (!work.base.repositories.contains(name) || has_same_data(work.base, work.left, name))
        continue;
      try {
        const Strings more =
            describe_moves(work, name, record, concat(scratch.path(), "/", number++));
        moves.insert(moves.end(), more.begin(), more.end());
      } catch (const Refusal& refusal) {
        moves.emplace_back(refusal.what());
      }
    }
    if (moves.size() > kMostNamed) {
      moves[kMostNamed] = concat("and ", moves.size() - kMostNamed, " more");
      moves.resize(kMostNamed + 1);
    }
    say(moves.empty()
            ? "cordon apply also stages what the command staged"
            : "cordon apply also brings back the command's commits: " + join(moves, ", "));
  }
}

void apply_kept_commits(const std::string& changes, const std::string& workspace) {
  auto all = kept_in(changes);
  if (all.empty()) return;
  Resolver resolver;
  const GitFacts git = inspect_git(resolver, current_caller(), workspace);
  for (auto& [folder, record, is_new] : all) {
    const ScratchFolder scratch;
    const std::string left = path_in(folder, kPrivateGit);
    std::string base = path_in(folder, kBaseGit);
    std::optional<HostPath> host;
    if (is_new) {
      base = init_git_folder(scratch.path() + "/empty", left, workspace);
      host = add_git_folder(workspace, record.checkouts[0].tree, base);
      record = {workspace, {{"", "", record.checkouts[0].tree}}};
    } else {
      host = fit_to_workspace(record, workspace, git);
    }
    if (!host) {
      say(concat("the commits stay in ", quote(folder), ", since their repository is not here"));
      continue;
    }
    const ClaimedFolder work = claim_git_work(*host);
    const auto owner = owner_of_files_in(*host);
    copy_git_data(base, path_in(work.path, kBaseGit), {.owner = owner});
    copy_git_data(left, path_in(work.path, kPrivateGit), {.owner = owner});
    if (is_new) say(concat("bringing back the new repository ", quote(host->real)));
    if (is_new && path_exists(path_in(folder, kBorrows)))
      lend_workspace_objects(workspace, work.path, owner);
    copy_masked_paths(folder, proof_of(work.path));
    write_git_record(proof_of(work.path), record);
    write_git_record(work.path, record);
    if (!return_git_work(work.lock, workspace)) {
      throw Refusal("the files were applied, but the commits were not",
                    "put that right, and then run: cordon run -- true");
    }
  }
}

}  // namespace cordon
