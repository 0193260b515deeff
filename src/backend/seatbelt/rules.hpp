#pragma once

#include <map>
#include <set>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {

Refusal sandbox_exec_refusal(const std::string& what, std::string_view fix = "leave it out");

// Collects what a command may do with the host's tree, for macOS's sandbox. As with mounts, a
// path's setting overrides those of the folders above it. Paths are free of symlinks.
class PathRules {
 public:
  enum Use {
    kHidden,
    kRead,
    kUnwritable,  // no writing, and otherwise as the folder above
    kWrite,
    kDevice,
  };

  void set(const std::string& path, Use use);
  // This is like set(), but it gives way to any other setting for the same path.
  void set_default(const std::string& path, Use use);
  // Hides the path, and drops the settings of the paths beneath it.
  void hide_all(const std::string& path);
  void allow_sockets(const std::string& path);
  // Lets programs read the metadata of a folder or a symlink, and of the folders above it.
  void allow_stat(std::string_view path);
  // Keeps the path from being renamed or removed.
  void pin(const std::string& path);

  // Refuses a path with a control character.
  Strings render() &&;

 private:
  bool pin_writable_parents(std::string_view path);

  std::map<std::string, Use, std::less<>> uses_;
  std::set<std::string, std::less<>> sockets_, stat_allowed_, pinned_;
};

}  // namespace cordon
