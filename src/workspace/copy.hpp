#pragma once

#include <optional>
#include <string>

#include "host/caller.hpp"
#include "host/resolver.hpp"
#include "host/stand_ins.hpp"
#include "workspace/tree.hpp"

namespace cordon {

// Whether an overlay of `source` would show all of it, and let the caller change what it owns.
bool suits_overlay(const HostPath& source, const Caller& caller);

// Fills an empty folder from one of Cordon's own, in which overlays' upper layers stay usable.
void mirror_tree(const std::string& from, const std::string& to, bool for_root);

// A writable copy of a folder: either a real one, or the upper layer of an overlay on it. Runs may
// share it one after another, never at once. Its methods are for when none is running.
class Copy {
 public:
  struct Options {
    bool layered = false;
    bool for_root = false;
    Paths left_out;
  };
  // It lives in `layers`, as in StandIns, and goes with that folder.
  Copy(const HostPath& source, const std::string& layers, const Options& options);

  StandIn stand_in() const;
  bool is_layered() const { return layered_; }
  // For the receipt: "overlay", "reflink" or "copy".
  const char* method() const { return method_; }
  const std::string& source() const { return source_; }

  void remove(const std::string& path);
  // `mode` is a regular file's, or S_IFLNK with the target as `content`.
  void put(const std::string& path, mode_t mode, std::string_view content);

  struct Shown {
    std::string top, path;  // the tree that holds it, and its path there
    struct stat status;
    std::optional<std::string> merged_with;  // for a folder: the source's folder that shows in it
  };
  // What a command would find at `path`.
  std::optional<Shown> locate(std::string_view path) const;
  // Every path that may differ from the source's, but for those too long for the kernel to look up.
  // The outermost of these go in `too_long`.
  Paths touched(Paths* too_long = nullptr) const;

 private:
  void fill(const Paths& left_out);
  void make_parents(std::string_view path);
  void hand_over(const std::string& file) const;
  std::optional<std::string> mark(const std::string& path, const char* name) const;
  std::optional<std::string> lower_of(const std::string& path,
                                      const std::optional<std::string>& parent) const;
  bool is_in_reach(const std::string& path, Paths* too_long) const;
  void add_source_paths(const std::string& from, const std::string& at, Paths& paths,
                        Paths* too_long) const;

  std::string source_, upper_;
  Identity owner_;
  bool layered_, for_root_;
  const char* method_ = "overlay";
  Tree filled_;  // a real copy, as it was made
};

}  // namespace cordon
