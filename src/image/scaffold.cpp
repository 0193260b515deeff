#include "image/scaffold.hpp"

#include "base/path.hpp"

namespace cordon {

// An overlay shows the topmost folder's mode and time, so those above the entry copy the image's.
void Scaffold::put(const ScaffoldEntry& entry) {
  for (std::string above(parent_path(entry.path)); above != "/" && !entries_.contains(above);
       above.resize(parent_path(above).size())) {
    const auto own = image_.find(above);
    entries_[above] = own && S_ISDIR(own->status.st_mode)
                          ? ScaffoldEntry{above, own->status.st_mode, "", own->status.st_mtim}
                          : ScaffoldEntry{above, S_IFDIR | 0755};
  }
  entries_.try_emplace(entry.path, entry);
}

void Scaffold::ensure_folder(const std::string& real, mode_t mode) {
  if (!image_.has_folder(real)) put({real, S_IFDIR | mode});
}

void Scaffold::ensure_file(const std::string& real, mode_t mode, const std::string& content) {
  const auto own = image_.find(real);
  if (!own || !S_ISREG(own->status.st_mode)) put({real, S_IFREG | mode, content});
}

void Scaffold::ensure_symlink(const std::string& real, const std::string& target) {
  if (!image_.find(real)) put({real, S_IFLNK, target});
}

void Scaffold::put_file(const std::string& real, const std::string& content) {
  put({real, S_IFREG | 0644, content});
}

std::vector<ScaffoldEntry> Scaffold::entries() const {
  std::vector<ScaffoldEntry> entries;
  entries.reserve(entries_.size());
  for (const auto& entry : entries_) entries.push_back(entry.second);
  return entries;
}

}  // namespace cordon
