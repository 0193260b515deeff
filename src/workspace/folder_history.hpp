#pragma once

#include <map>
#include <string>

#include "workspace/tree.hpp"

namespace cordon {

// Records what happens to the names in some folders of a tree. Stamps tell that something did, but
// not whether a file that looks the same again was only touched, or was another in between.
class FolderHistory {
 public:
  struct Name {
    size_t versions = 0;  // how often it was written, or replaced by a rename
    size_t removals = 0;  // a rename to another name is one too
    std::string renamed_to;
    bool is_folder = false, is_being_written = false;
  };
  using Names = std::map<std::string, Name, PathOrder>;

  // Does nothing where the system cannot do it, or has no room.
  void watch(const std::string& top, const std::string& folder);
  // Returns every name to which something has happened so far.
  const Names& read();
  // Tells whether read() has missed nothing in this folder.
  bool is_complete(std::string_view folder) const { return watched_.contains(folder); }
  // Ends the record. The kernel takes milliseconds to drop watches, and can then do so meanwhile.
  void stop();

 private:
  Fd events_;
  size_t most_watches_ = 0;
  std::map<int, std::string> folders_;  // by the number of the watch
  Paths watched_;
  Names names_;
};

}  // namespace cordon
