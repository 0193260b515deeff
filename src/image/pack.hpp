#pragma once

#include "base/text.hpp"
#include "image/tar.hpp"

namespace cordon {

enum class TreeKind {
  // The caller's files become root's, and other owners stay. Special files are left out, and so is
  // what is mounted beneath.
  kRootFileSystem,
  // What an overlay or the store keeps of a layer. Its whiteouts go into the tar. Everything
  // becomes root's, so setuid and setgid files lose that bit.
  kLayer,
};

// Returns the tar of a folder, which a child process writes. It follows no symlink, whatever
// happens to the folder meanwhile. `left_out` has paths from its top. The process must have one
// thread.
ByteSource pack_tree(const std::string& folder, TreeKind kind, const Strings& left_out = {});

}  // namespace cordon
