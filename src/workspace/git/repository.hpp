#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "host/facts.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/git/index_listing.hpp"
#include "workspace/git/plumbing.hpp"
#include "workspace/tree.hpp"

namespace cordon {

class Repository;

// A file, a symlink or a submodule in a commit.
struct CommitEntry {
  mode_t mode;
  uint64_t size;
  std::string id;
  std::shared_ptr<Repository> holder;  // the submodule that it comes from, if any
  bool is_missing = false;  // it cannot be checked out, as a partial clone has not fetched it
  bool is_text = false;     // git stores it with LF, whatever the working tree has
  std::string filter;       // as the commit's attributes name it
  std::string converted;    // a file with what a checkout makes of it, if that may differ
  bool is_submodule() const { return !S_ISREG(mode) && !S_ISLNK(mode); }
};
using CommitFiles = std::map<std::string, CommitEntry, PathOrder>;

// What decides a checkout, apart from the commit.
struct CheckoutSettings {
  std::string autocrlf, eol;  // as git's config spells them
  bool is_sparse = false;
  std::string user_attributes, repository_attributes;

  bool has_autocrlf() const { return autocrlf != "false"; }
  bool has_attributes() const { return !user_attributes.empty() || !repository_attributes.empty(); }
};

// The repository lacks objects. The fix says how to get them.
struct ObjectsMissing : Refusal {
  using Refusal::Refusal;
};

// Adds a record of `git ls-tree -r -l -z`, without its NUL, unless it cannot be checked out.
bool add_listed(CommitFiles& listing, std::string_view record);

// Reads what git knows of a folder, which need not be in a repository. Paths are relative to it.
class Repository {
 public:
  // `scratch` is a name for a folder that it may make.
  Repository(std::string folder, std::string scratch, const HostFacts& facts);

  // In a linked worktree, returns the folder of the main working tree that matches this one.
  std::optional<std::string> main_checkout() const;
  const std::string& folder() const { return folder_; }
  bool exists() const { return folders_.has_value(); }

  // Returns the submodule or clone whose top is at `path`, if there is one.
  std::optional<Repository> nested(const std::string& path);

  // Returns the outermost files and folders that git ignores, and untracked ones that match `also`.
  // Git does not look into a nested repository.
  Paths ignored(const Strings& also);
  // Returns those of `paths` that git ignores. They need not exist.
  Paths ignored_among(const PathKinds& paths);
  const IndexListing& index();
  // Returns the files of HEAD that a sparse checkout leaves out.
  CommitFiles sparse_files();
  // Refuses a repository that draws on another which the sandbox could not read.
  std::optional<std::string> find_commit(const std::string& revision);
  // Returns nothing where find_commit would refuse.
  std::optional<std::string> head();
  CommitFiles list(const std::string& commit);
  // Puts a submodule's files in its place. Returns false if its checkout lacks the listed commit.
  bool expand_submodule(CommitFiles& listing, const std::string& submodule);
  // Throws ObjectsMissing unless all can be read.
  void require(const CommitFiles& files);
  // These two give what a checkout would write. No filter runs, but the second takes a file of
  // git-lfs from the git folder if it is there.
  std::string read(const CommitEntry& file);
  // Calls `take` with each file's content, holding a bounded amount in memory.
  using Taker = std::function<void(const std::string& path, const Pieces&)>;
  void read_each(const CommitFiles& files, const Taker& take);

 private:
  const GitPlumbing& git();
  const CheckoutSettings& settings();
  CommitFiles list_tree(const std::string& commit);
  bool is_partial_clone() const;
  [[noreturn]] void refuse_missing(std::string_view what);
  Paths match_ignore_rules(const PathKinds& paths);
  std::optional<std::string> parse_commit(const std::string& revision);

  std::string folder_, scratch_, top_;
  const HostFacts& facts_;
  std::optional<GitFolders> folders_;
  std::optional<GitPlumbing> git_;
  std::optional<CheckoutSettings> settings_;
  std::optional<IndexListing> index_;
  std::map<std::string, CommitFiles> listings_;  // by commit
  std::set<std::string> commits_;                // that have been asked for
  size_t scratch_count_ = 0;
};

}  // namespace cordon
