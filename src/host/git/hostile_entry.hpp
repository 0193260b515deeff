#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/fd.hpp"

namespace cordon {

// A name in a folder that a command can write, perhaps at this moment. No call follows a symlink,
// and each gives the owner the permissions that it needs.
class HostileEntry {
 public:
  HostileEntry(Fd folder, std::string name);
  // Goes from `top` towards `path`. It stops at an entry on the way that is no folder.
  static HostileEntry reach(int top, std::string_view path, size_t& length_reached);

  const std::string& name() const { return name_; }
  const struct stat& status() const { return status_; }
  mode_t type() const { return status_.st_mode & S_IFMT; }  // 0 if there is none

  // For a folder. None if it has just been replaced.
  Fd open_folder() const;
  HostileEntry sibling(std::string name) const;
  // A file's content or a symlink's target. None for anything else, and past 16 MiB.
  std::optional<std::string> read() const;

  // Keeps the inode, and so any mount on it.
  void overwrite(std::string_view content, mode_t mode) const;
  // These do nothing if the name is taken.
  void make_file(std::string_view content, mode_t mode) const;
  void make_symlink(const std::string& target) const;
  void make_folder() const;
  void move_to(const HostileEntry& destination) const;
  void remove() const;
  void remove_if_empty() const;

 private:
  Fd open_as(int flags, mode_t permissions) const;
  void unlock_folder() const;
  void hand_over() const;

  Fd folder_;
  std::string name_;
  struct stat status_ {};
};

}  // namespace cordon
