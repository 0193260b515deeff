#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "workspace/tree.hpp"

namespace cordon::verify {

// Notices which of some paths are used, in a way that a command cannot evade. A file is used once
// it is opened, changed, moved or linked. A folder is used with any of its entries, too.
class UseWatch {
 public:
  UseWatch(const std::string& top, Strings paths);
  // Ends the watch. A path that could not be watched counts as used.
  Paths used() &&;

 private:
  Strings paths_;
  Fd watcher_;
  std::vector<int> watches_;  // of the first of `paths_`
};

}  // namespace cordon::verify
