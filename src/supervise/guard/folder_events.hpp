#pragma once

#include <optional>
#include <vector>

#include "base/fd.hpp"

namespace cordon {

// Tells which folders have changed. It uses dnotify: a user has only 128 inotify instances, and
// one takes longer to close than a run takes to start.
class FolderEvents {
 public:
  FolderEvents();

  // Asks for the next event in an open folder: a change of its names or, `with_content`, also a
  // write to one of its files. Ask again before looking at what changed.
  static void expect(const Fd& folder, bool with_content);

  int descriptor() const { return signals_.get(); }
  // Returns the descriptors of all the folders with events, or nothing if the kernel lost count.
  std::optional<std::vector<int>> take() const;

 private:
  Fd signals_;
};

}  // namespace cordon
