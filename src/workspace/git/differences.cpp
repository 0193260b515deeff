#include "workspace/git/differences.hpp"

#include <mutex>

#include "base/file.hpp"
#include "workspace/file_digests.hpp"
#include "workspace/git/attributes.hpp"

namespace cordon {
namespace {

bool is_blob(const CommitEntry& file, std::string_view content) {
  return blob_hasher(file.id.size() == 64, content.size()).add(content).finish_hex() == file.id;
}

bool is_same_kind(const Entry& entry, const CommitEntry& file) {
  if (entry.is_link() || S_ISLNK(file.mode)) return entry.is_link() && S_ISLNK(file.mode);
  return entry.is_file() && ((entry.stamp.mode ^ file.mode) & S_IXUSR) == 0;
}

// Tells whether it holds what the commit does, or what a checkout makes of that.
bool has_same_content(const Entry& entry, const CommitEntry& file, TreeCursor& cursor) {
  if (entry.is_link()) return is_blob(file, cursor.link_target(entry.path));
  const uint64_t size = entry.stamp.size;
  if (!file.converted.empty()) {
    const Fd converted = open_file(file.converted, O_RDONLY);
    if (Hasher().add_file(converted.get(), size + 1).finish() == entry.digest) return true;
  }
  if (size == file.size || file.is_missing) {
    Hasher hasher = blob_hasher(file.id.size() == 64, size);
    hash_content(hasher, cursor.open(entry.path).get(), size);
    if (hasher.finish_hex() == file.id) return true;
  }
  return is_blob(file, lfs_pointer(entry.digest, size));
}

bool differs_only_by_crlf(const Tree& tree, const std::string& path, const CommitEntry& file) {
  const auto text = file.is_text ? tree.read(path) : std::nullopt;
  if (!text || contains(*text, '\0')) return false;
  std::string plain;
  for (const char byte : *text) {
    if (byte == '\n' && plain.ends_with('\r')) plain.pop_back();
    plain += byte;
  }
  return is_blob(file, plain);
}

// Takes out the files of a working tree that `git add` would turn into the commit's.
void excuse_cleaned_files(Paths& paths, const CommitFiles& commit, const Tree& tree,
                          Repository& repository) {
  // New attributes could be there to give a test other line ends.
  const bool has_same_attributes = std::ranges::none_of(
      paths, [](const std::string& path) { return base_name(path) == ".gitattributes"; });
  std::erase_if(paths, [&](const std::string& path) {
    const Entry* entry = tree.find(path);
    const auto listed = commit.find(path);
    if (!entry || listed == commit.end() || !is_same_kind(*entry, listed->second)) return false;
    const CommitEntry& file = listed->second;
    const bool has_crlf = has_same_attributes && differs_only_by_crlf(tree, path, file);
    // The content itself has shown whether it matches a pointer of git-lfs.
    if (!has_crlf && (file.filter.empty() || file.filter == "lfs")) return false;
    const auto indexed = repository.index().find(path);
    if (indexed == repository.index().end() || indexed->second.id != file.id) return false;
    // The filter never runs here, so it has to do that git ran it on this very file.
    return has_crlf || (indexed->second.changed_ns == entry->stamp.changed_ns &&
                        indexed->second.modified_ns == entry->stamp.modified_ns);
  });
}

}  // namespace

Paths find_differences(const CommitFiles& commit, const Tree& tree, Repository& repository) {
  Paths paths;
  Paths submodules;
  for (const auto& [path, file] : commit) {
    const Entry* entry = tree.find(path);
    if (file.is_submodule()) {
      submodules.insert(path);
    } else if (!entry || entry->is_folder()) {
      paths.insert(path);
    }
  }
  std::mutex guard;
  in_parallel(tree.top, tree.entries.size(), [&](TreeCursor& cursor, size_t index) {
    const Entry& entry = tree.entries[index];
    if (entry.is_folder() || is_covered(entry.path, submodules)) return;
    const auto file = commit.find(entry.path);
    if (file != commit.end() && is_same_kind(entry, file->second) &&
        has_same_content(entry, file->second, cursor)) {
      return;
    }
    const std::lock_guard lock(guard);
    paths.insert(entry.path);
  });
  if (tree.top == repository.folder()) excuse_cleaned_files(paths, commit, tree, repository);
  return paths;
}

}  // namespace cordon
