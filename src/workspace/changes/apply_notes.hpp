#pragma once

#include <string>
#include <vector>

#include "workspace/changes/changes.hpp"
#include "workspace/changes/conflicts.hpp"

namespace cordon {

// Gives or takes u+w. Anything but a folder is left alone.
void set_writable(TreeCursor& tree, std::string_view folder, bool writable);

// What an apply keeps in the workspace while it works, by which the next one finishes the work of
// one that was killed: a marker, and a list of the closed folders that it has opened.
class ApplyNotes {
 public:
  // They lie in `folder` or above it, and their names start with `prefix`.
  ApplyNotes(const Changes& changes, const std::string& workspace, std::string_view folder,
             const std::string& prefix);

  // Whether an earlier apply stopped half-way.
  bool resumes() const { return resumes_; }

  // Makes the marker, and opens each closed folder in which a name has to change.
  void begin(const std::vector<PathStatus>& statuses) const;
  // Closes those that this apply, or a killed one, has opened.
  void close_folders() const;
  void remove_marker() const;

 private:
  Fd create(const std::string& name) const;
  void remove(const std::string& name) const;

  const Changes& changes_;
  const std::string& workspace_;
  const std::string marker_, opened_;
  std::string folder_;
  bool resumes_ = false;
};

}  // namespace cordon
