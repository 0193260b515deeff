#pragma once

#include <map>
#include <set>
#include <string>

#include "base/text.hpp"

namespace cordon {

[[noreturn]] void refuse_for_sandbox_exec(const std::string& what,
                                          std::string_view fix = "leave it out");

// What a command may do with the host's tree, as rules for macOS's sandbox. As with mounts, what is
// said of a path overrides what is said of the folders above it. Paths are free of symlinks.
class PathRules {
 public:
  enum Use {
    kHidden,
    kRead,
    kFrozen,  // no writing, and otherwise as the folder above
    kWrite,
    kDevice,
  };

  void set(const std::string& path, Use use);
  // Unless something is said of this very path, now or later.
  void set_default(const std::string& path, Use use);
  // It overrides what has been said of the paths beneath, too.
  void hide_all(const std::string& path);
  void allow_sockets(const std::string& path);
  // Lets programs look at a folder or a symlink, and at those on the way to it.
  void pass_through(std::string_view path);
  // It cannot be renamed or removed.
  void pin(const std::string& path);

  // Refuses a path with a control character.
  Strings render() &&;

 private:
  void pin_the_way_to(std::string_view path);

  std::map<std::string, Use, std::less<>> uses_;
  std::set<std::string, std::less<>> sockets_, passed_, pinned_;
};

}  // namespace cordon
