#include "workspace/folder_history.hpp"

namespace cordon {

void FolderHistory::watch(const std::string& /*top*/, const std::string& /*folder*/) {
  most_watches_ = 0;
}

void FolderHistory::stop() { watched_.clear(); }

const FolderHistory::Names& FolderHistory::read() { return names_; }

}  // namespace cordon
