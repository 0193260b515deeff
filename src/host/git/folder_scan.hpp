#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/text.hpp"

namespace cordon {

// Finds each folder of a tree in which git would find a repository. It lists a folder again only
// when its change time has moved, and keeps what it knows of a large tree for the next run.
class FolderScan {
 public:
  explicit FolderScan(const std::string& top);

  // These paths are relative to the top, which is itself "".
  struct Found {
    Strings trees;           // they have a .git
    Strings bare;            // they look like git folders themselves
    Strings closed;          // the caller owns them, but their mode does not let it list them
    Strings with_endpoints;  // they may hold a FIFO or a socket
    // For root, these held an executable, setuid or setgid file when they were last listed.
    Strings with_programs;
  };
  struct Options {
    // Called every few entries, for work that cannot wait for a large tree.
    std::function<void()> urgent_work;
    // Whether to look inside a folder named .git. Without it, none is entered.
    std::function<bool(const struct stat&)> enters_git_folder;
  };
  const Found& look(const Options& options);
  const Found& found() const { return found_; }
  // Stores what was learnt since the last call. It only saves time, so it may fail in silence.
  void save();

  int top() const { return top_.get(); }

 private:
  struct Folder {
    struct Record {
      uint64_t inode = 0;
      int64_t changed = 0;  // 0: too recent to tell a further change by
      uint32_t children = 0;
      uint16_t name_size = 0, marks = 0;
    } record;
    std::string name;
    std::vector<Folder> children;
  };
  class Walk;

  static bool read_folder(std::string_view& bytes, Folder& folder, size_t room);
  static void write_folder(const Folder& folder, std::string& bytes);
  std::string cache_name() const;

  Fd top_;
  bool is_system_root_;
  uid_t owner_ = geteuid();  // of the cache
  Folder tree_;
  Found found_;
  size_t count_ = 0, listed_ = 0, inspected_ = 0;
  bool has_tried_cache_ = false;
};

}  // namespace cordon
