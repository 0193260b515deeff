#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/digest.hpp"
#include "base/fd.hpp"
#include "policy/policy.hpp"

// Trees of files that may be hostile. Paths are relative to the top, and no symlink is followed.
namespace cordon {

inline constexpr size_t kMostEntries = 2'000'000;

// By bytes, with "/" first: a folder is followed at once by all that is in it.
struct PathOrder {
  using is_transparent = void;
  bool operator()(std::string_view left, std::string_view right) const;
};
using Paths = std::set<std::string, PathOrder>;

// The one with this `path`, of things that are in PathOrder.
template <typename Item>
const Item* find_sorted(const std::vector<Item>& items, std::string_view path) {
  const auto found = std::partition_point(
      items.begin(), items.end(), [&](const Item& item) { return PathOrder()(item.path, path); });
  return found != items.end() && found->path == path ? &*found : nullptr;
}

// Empty for a path at the top.
std::string_view folder_of(std::string_view path);
std::string path_in(std::string_view folder, std::string_view name);
// The path in the tree at `top` of an absolute one, if it lies beneath it.
std::optional<std::string> path_within(std::string_view absolute, std::string_view top);
// Whether `path`, or a folder above it, is one of `paths`.
bool is_covered(std::string_view path, const Paths& paths);
// Whether it stays in the tree and out of any .git.
bool is_safe_path(std::string_view path);

// What any write to a file, or replacement of it, changes.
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

// Opens a regular file for reading, and no other kind. None, with errno set, if that fails.
Fd open_regular(int folder, const std::string& name, struct stat& status);

// Reaches the entries of a tree. It keeps the last folder open, so sorted paths are cheap. Make a
// new one once that folder may have been replaced.
class TreeCursor {
 public:
  explicit TreeCursor(const std::string& top);

  // -1, with errno set, if it is missing or lies behind a symlink.
  int folder(std::string_view path);
  std::optional<struct stat> status(std::string_view path);
  // Throws unless it is a regular file.
  Fd open(std::string_view path, struct stat& status);
  std::string link_target(std::string_view path);

 private:
  std::string top_path_, open_path_;
  Fd top_, open_;
};

// Calls `work` for each index below `count`, from several threads. Each has its own cursor in
// `top`.
void in_parallel(const std::string& top, size_t count,
                 const std::function<void(TreeCursor&, size_t index)>& work);

// Whether a call has failed because its path was removed, or replaced by another kind of thing.
bool means_gone(int error);
// Where an open folder is now. Nothing if it has been removed.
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
  // Nothing unless it is a regular file of at most 16 MiB.
  std::optional<std::string> read(std::string_view path) const;
  // "sha256:...", for a tree that was scanned with digests. man cordon-fingerprint has the format.
  std::string fingerprint() const;
  // A file or folder that has been touched since the scan.
  std::optional<std::string> first_change() const;
};

// Refuses more than kMostEntries. A signal can interrupt it.
Tree scan_tree(const std::string& top, const ScanOptions& options);

}  // namespace cordon
