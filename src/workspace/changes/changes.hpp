#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "workspace/file_digests.hpp"
#include "workspace/tree.hpp"

// The folder that --changes keeps. man 5 cordon-changes has the format.
namespace cordon {

// A path on one side of a change.
struct FileState {
  mode_t mode = 0;     // the kind and the permissions; 0 where there is nothing
  std::string digest;  // in hex, of a file's content or a symlink's target

  bool has_content() const { return S_ISREG(mode) || S_ISLNK(mode); }
  const char* git_mode() const {
    return S_ISLNK(mode) ? "120000" : (mode & S_IXUSR) != 0 ? "100755" : "100644";
  }
  bool operator==(const FileState&) const = default;
};

struct Change {
  std::string path;
  FileState before, after;
  bool raced = false;  // the real file changed during the run, so `before` is not what it saw

  // If it does, only the folder's mode can differ.
  bool keeps_folder() const { return S_ISDIR(before.mode) && S_ISDIR(after.mode); }
  bool operator==(const Change&) const = default;
};

struct Changes {
  std::string workspace;
  std::vector<Change> list;  // in PathOrder

  const Change* find(std::string_view path) const { return find_sorted(list, path); }
  bool operator==(const Changes&) const = default;
};

inline constexpr const char* kChangesIndex = "index";
inline constexpr const char* kChangesContents = "contents";
inline constexpr const char* kChangesIgnored = "ignored";

std::string changes_text(const Changes& changes);
// Ends each with NUL.
std::string paths_text(const Paths& paths);
// Refuses what Cordon would not have written, such as a path out of the workspace.
Changes parse_changes(std::string_view text);

// Reads the state at `path`, and its full `status` too. A file that is past the limit of `digests`
// gets an empty digest, which matches no other.
FileState state_at(TreeCursor& tree, const std::string& path, FileDigests& digests,
                   std::optional<struct stat>& status);

class KeptChanges {
 public:
  explicit KeptChanges(const std::string& folder);

  const Changes& changes() const { return changes_; }
  // Tells these changes from any others.
  const std::string& id() const { return id_; }

  // Returns the outermost paths that the workspace's git ignored when the changes were kept.
  const Paths& ignored() const { return ignored_; }
  // From here on, these are the changes. They are some of the present ones.
  void narrow_to(std::vector<Change> list);

  // Returns the paths that an apply of only some paths has applied to this workspace.
  Paths applied_in(const std::string& workspace) const;
  // Adds the present changes to those.
  void note_applied_in(const std::string& workspace) const;

  // Refuses unless each content that these sides of the changes name is what its digest says.
  void check_contents(std::initializer_list<FileState Change::*> sides);
  // Returns the checked contents, by digest.
  const std::map<std::string, struct stat>& contents() const { return contents_; }
  // Refuses one that has been touched since. Threads may share this.
  Fd open_content(const std::string& digest) const;

 private:
  Fd open_unchecked(const std::string& digest, struct stat& status) const;

  Changes changes_;
  std::string id_, top_;
  Paths ignored_;
  Fd folder_;  // of the contents
  std::map<std::string, struct stat> contents_;
};

// Writes a patch that `git apply` accepts.
void write_patch(KeptChanges& kept, int output);
// Writes a line for each file with the numbers of lines added and removed, and then their sums.
void write_statistics(KeptChanges& kept, int output);
// Refuses, before it touches anything, if the workspace is not as the changes found it. If it
// was killed half-way, the next call finishes the work.
void apply_changes(KeptChanges& kept, const std::string& workspace);

}  // namespace cordon
