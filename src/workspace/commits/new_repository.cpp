#include "workspace/commits/new_repository.hpp"

#include <cstdio>

#include "base/file.hpp"
#include "host/git/blobs.hpp"
#include "host/git/facts.hpp"
#include "workspace/commits/git_data.hpp"
#include "workspace/commits/git_return.hpp"
#include "workspace/git/plumbing.hpp"
#include "workspace/tree.hpp"

namespace cordon {

std::string init_git_folder(const std::string& tree, const std::string& model,
                            const std::string& workspace) {
  const GitFormat format = GitFormat::read(concat(model, "/config", kInert));
  const std::string git_folder = tree + "/.git";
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

}  // namespace cordon
