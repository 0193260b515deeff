#pragma once

#include <sys/stat.h>

#include <memory>
#include <optional>
#include <vector>

#include "base/fd.hpp"
#include "image/tree.hpp"

namespace cordon {

// An overlay takes a device with the number 0 to mean that the layers beneath lack that name.
inline bool is_whiteout(const struct stat& status) {
  return S_ISCHR(status.st_mode) && status.st_rdev == 0;
}

// Reads a stack of unpacked layers as an overlay of them would show it, with no mount. Paths are
// absolute within the stack. No symlink or ".." leads out of it.
class LayerStack {
 public:
  LayerStack() = default;
  // The top one is first.
  explicit LayerStack(const Strings& folders);
  // `top` stays the caller's.
  LayerStack(int top, LayerStack beneath);

  // Follows `path` as a process with this root would. A missing path resolves to where it would be.
  TreePath resolve(std::string_view path) const;
  // Follows symlinks. Returns nothing unless it leads to a file of at most 16 MiB.
  std::optional<std::string> read(std::string_view path) const;

  // The rest take a path that has no symlink before its last part, and follow none.
  struct Entry {
    int layer;  // the folder of the topmost layer that has it
    struct stat status;
  };
  std::optional<Entry> find(std::string_view real) const;
  bool has_folder(std::string_view real) const;
  Strings list(std::string_view real) const;

 private:
  std::vector<int> layers_;
  std::vector<std::shared_ptr<Fd>> owned_;
};

}  // namespace cordon
