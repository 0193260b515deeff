#pragma once

#include <map>
#include <optional>
#include <string>

#include "host/resolver.hpp"
#include "host/substitutes.hpp"
#include "workspace/archive.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/tree.hpp"

namespace cordon {

// Paths that had to be passed over, each with the reason.
using Omissions = std::map<std::string, const char*, PathOrder>;
inline constexpr const char* kUnreadable = "it cannot be read";

// A copy never shows what its source has at these names, now or later.
struct Masks {
  Paths hidden;      // they need not exist
  TextByPath links;  // the symlinks on the way to those, as they were
};

// A writable copy of a folder: either a real one, or the upper layer of an overlay on it. Runs may
// share it one after another, never at once. Its methods are for when none is running.
class TreeCopy {
 public:
  struct Options {
    bool layered = false;
    bool for_root = false;
    Paths left_out;
    Masks masks;
  };
  // It lives in `layers`, as in Substitutes, and goes with that folder.
  TreeCopy(const HostPath& source, const std::string& layers, const Options& options);
  // Loads the copy that an earlier process left. If its source has been moved, it looks for that
  // beside where it was, and at and above `near`.
  TreeCopy(Archive& archive, const std::string& near);
  void transfer(Archive& archive);

  Substitute substitute() const;
  // Returns "overlay", "reflink" or "copy", for the receipt.
  const char* method() const { return method_; }
  const std::string& source() const { return source_; }
  const std::string& upper() const { return upper_; }
  // Sets source() to where that folder is now. Returns false if it has been removed.
  bool follow_source() const;
  // Once the source is gone for good, all that the copy has of its own counts as new.
  void forget_source();

  // Tells whether it was made without `path`, or with something empty in its place.
  bool leaves_out(std::string_view path) const;
  // Returns the masked names at which the source now has something that no command has seen.
  Paths withheld() const;

  void remove(const std::string& path);
  // `mode` is a regular file's, or S_IFLNK with the target as `content`.
  void put(const std::string& path, mode_t mode, const Pieces& content);
  // Adds the file or folder at `path` in another tree, without what the masks hide.
  void put_from(const std::string& top, const std::string& path);

  struct Location {
    std::string top, path;  // source() or upper(), and its path there
    struct stat status;
    std::optional<std::string> merged_with;  // for a folder: the source's folder that shows in it
  };
  // Returns what a command would find at `path`.
  std::optional<Location> locate(std::string_view path) const { return Finder(*this).locate(path); }

  // Does the same for many paths, while the copy stays as it is. It remembers the way to the last
  // one, so sorted paths are cheap.
  class Finder {
   public:
    explicit Finder(const TreeCopy& copy) : copy_(copy) {}
    std::optional<Location> locate(std::string_view path);

   private:
    const TreeCopy& copy_;
    std::vector<std::pair<std::string, Location>> ancestors_;  // each name, and what it is
  };

  using FolderModes = std::map<std::string, mode_t, PathOrder>;
  // Returns every path that may differ from the source's, but puts the outermost unreachable ones
  // in `omitted`. It opens the folders that a command closed, and notes their modes in `modes`.
  Paths touched(Omissions& omitted, FolderModes* modes = nullptr) const;
  // Tells whether Cordon made this folder's copy, and so gave its owner all permissions.
  bool has_opened(const std::string& folder) const {
    return !layered_ || folder.empty() || opened_.contains(folder);
  }

 private:
  void fill();
  void make_parents(std::string_view path);
  void hand_over(const std::string& file) const;
  std::optional<Location> look_in(const Location& folder, std::string_view name) const;
  std::optional<std::string> lower_of(const std::string& path,
                                      const std::optional<std::string>& parent) const;
  bool is_masked(const std::string& lower) const;
  bool is_in_reach(const std::string& path, Omissions& omitted) const;
  void add_source_paths(const std::string& from, const std::string& at, Paths& paths,
                        Omissions& omitted) const;

  mutable std::string source_;
  Fd source_folder_;
  std::string upper_;
  Identity owner_;
  bool layered_ = false, for_root_ = false;
  const char* method_ = "overlay";
  Paths left_out_, opened_;
  Masks masks_;
  Paths covered_;  // by the layer of masks
  uint64_t source_device_ = 0, source_inode_ = 0;
  Tree filled_;  // a real copy, as it was made
};

}  // namespace cordon
