#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/digest.hpp"
#include "base/fd.hpp"
#include "base/path.hpp"
#include "policy/policy.hpp"

// Trees of files that may be hostile. Paths are relative to the top, and no symlink is followed.
namespace cordon {

inline constexpr size_t kMostEntries = 2'000'000;
inline constexpr std::string_view kNul("\0", 1);

// Orders by bytes, with "/" first, so a folder is followed at once by all that is in it.
struct PathOrder {
  using is_transparent = void;
  bool operator()(std::string_view left, std::string_view right) const;
};
using Paths = std::set<std::string, PathOrder>;
using PathKinds = std::map<std::string, bool, PathOrder>;  // true for a folder
using TextByPath = std::map<std::string, std::string, PathOrder>;

// Finds the item with this `path`, among items that are in PathOrder.
template <typename Item>
const Item* find_sorted(const std::vector<Item>& items, std::string_view path) {
  const auto found = std::ranges::partition_point(
      items, [&](const Item& item) { return PathOrder()(item.path, path); });
  return found != items.end() && found->path == path ? &*found : nullptr;
}

// Returns "" for a path at the top.
std::string_view folder_of(std::string_view path);
std::string path_in(std::string_view folder, std::string_view name);
// Makes an absolute path relative to `top`, if it lies beneath that.
std::optional<std::string> path_within(std::string_view absolute, std::string_view top);
// Adds that path to `paths`, if there is one.
void add_if_within(Paths& paths, std::string_view absolute, std::string_view top);
// Tells whether `path`, or a folder above it, is one of `paths`.
bool is_covered(std::string_view path, const Paths& paths);
// Tells whether it stays in the tree and out of any .git.
bool is_safe_path(std::string_view path);

// Holds the facts that any write to a file, or replacement of it, changes.
struct Stamp {
  uint64_t inode = 0, size = 0;
  int64_t changed_ns = 0, modified_ns = 0;
  mode_t mode = 0;
  bool operator==(const Stamp&) const = default;
};
Stamp stamp_of(const struct stat& status);
timespec timespec_of(int64_t nanoseconds);

struct Entry {
  std::string path;
  Stamp stamp;
  Identity owner;
  Digest digest{};  // of a file's content or a symlink's target

  bool is_folder() const { return S_ISDIR(stamp.mode); }
  bool is_file() const { return S_ISREG(stamp.mode); }
  bool is_link() const { return S_ISLNK(stamp.mode); }
};

// Follows no symlink at the end of `path`. Returns nothing, with errno set, if it fails.
std::optional<struct stat> try_status(const std::string& path, int folder = AT_FDCWD);
inline bool can_list(const std::string& folder) { return access(folder.c_str(), R_OK | X_OK) == 0; }
// Opens a regular file, and no other kind, for reading. A failure gives no Fd and sets errno.
Fd open_regular(int folder, const std::string& name, struct stat& status);

// Reaches the entries of a tree. It keeps the last folder open, so sorted paths are cheap. Make a
// new one once that folder may have been replaced.
class TreeCursor {
 public:
  explicit TreeCursor(const std::string& top);

  // Returns -1, with errno set, if it is missing or lies behind a symlink.
  int folder(std::string_view path);
  std::optional<struct stat> status(std::string_view path);
  // Throws unless it is a regular file.
  Fd open(std::string_view path, struct stat* status = nullptr);
  std::string link_target(std::string_view path);

 private:
  std::string top_path_, open_path_;
  Fd top_, open_;
};

// Calls such as unlinkat() take these two. The folder stays open until the cursor moves on.
struct NameInFolder {
  NameInFolder(TreeCursor& tree, std::string_view path)
      : folder(tree.folder(folder_of(path))), name(path.empty() ? "." : base_name(path)) {}
  int folder;
  std::string name;
};

// Calls `work` on ranges of at most `range` that cover [0, count), from several threads if there
// are many. All have ended when it returns or throws, so run() may follow. A signal can interrupt
// it. Work that waits for the disk gains from more than one thread for each CPU.
void in_parallel(size_t count, const std::function<void(size_t first, size_t end)>& work,
                 size_t range = 128, size_t threads_per_cpu = 1);

// Calls `work` for each index below `count`, from several threads. Each has its own cursor in
// `top`.
void in_parallel(const std::string& top, size_t count,
                 const std::function<void(TreeCursor&, size_t index)>& work);

// Tells whether a call failed since its path was removed, or replaced by another kind of thing.
bool means_gone(int error);
// Returns where an open folder is now, or nothing if it has been removed.
std::optional<std::string> current_path(int folder);

struct ScanOptions {
  std::function<bool(const std::string& path, bool is_folder)> keep;  // unset: everything
  bool digests = false;
  bool unlock = false;      // the tree is Cordon's own: make readable what a command closed
  bool may_change = false;  // what goes away meanwhile is left out, and is no error
};

struct Tree {
  std::string top;
  Stamp top_stamp;
  std::vector<Entry> entries;  // in PathOrder

  const Entry* find(std::string_view path) const { return find_sorted(entries, path); }
  // Returns nothing unless it is a regular file of at most 16 MiB.
  std::optional<std::string> read(std::string_view path) const;
  // Returns "sha256:...", if the scan took digests. man cordon-fingerprint has the format.
  std::string fingerprint() const;
};

// Refuses more than kMostEntries. A signal can interrupt it.
Tree scan_tree(const std::string& top, const ScanOptions& options);

}  // namespace cordon
