#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/fd.hpp"
#include "base/text.hpp"

namespace cordon {

// A name in a folder that the command can write, perhaps at this very moment. No method follows a
// symlink, and each restores the owner's permissions that it needs, if the command removed them.
class UntrustedEntry {
 public:
  // `folder_path` is the path of `folder` on the host. With no `folder`, the entry is absent.
  UntrustedEntry(Fd folder, std::string_view folder_path, std::string name);
  // Makes the entry for an open folder itself.
  static UntrustedEntry of_folder(int folder, std::string_view path);

  const std::string& name() const { return name_; }
  const std::string& path() const { return path_; }
  const struct stat& status() const { return status_; }
  mode_t type() const { return status_.st_mode & S_IFMT; }  // 0 if the entry is absent

  UntrustedEntry sibling(std::string name) const;
  // An entry that is not a folder has no names in it, and its children are absent.
  Strings list() const;
  UntrustedEntry child(std::string name) const;
  // Returns a file's content or a symlink's target, unless that has more than `limit` bytes.
  std::optional<std::string> read(off_t limit = 16 << 20) const;

  // Keeps the inode, and so any mount on it.
  void overwrite(std::string_view content, mode_t mode) const;
  // These three do nothing if the name is taken.
  void make_file(std::string_view content, mode_t mode) const;
  void make_symlink(const std::string& target) const;
  void make_folder() const;
  void move_to(const UntrustedEntry& to) const;
  void remove() const;
  void remove_if_empty() const;

 private:
  Fd open_as(int flags, mode_t permissions) const;
  Fd open_folder() const;
  bool unlock_folder() const;
  bool finish_making(int result) const;

  Fd folder_;
  std::string name_, path_;
  struct stat status_ {};
};

}  // namespace cordon
