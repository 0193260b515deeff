#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

// Reads git's index. The index alone decides which folders `git status` enters as submodules, and
// so whose settings it follows. A commit can name a submodule that .gitmodules does not.
namespace cordon {

struct IndexEntry {
  std::string_view path;  // empty in a split index, for one that replaces a shared entry
  uint32_t mode;
  std::string_view object;  // the object's name, as bytes
};

using EntryVisitor = std::function<void(const IndexEntry&)>;

// Calls `visit` with each entry of one index file, up to any damage. `hash_size` is the length of
// the repository's object names, in bytes. Returns the "link" extension, which a split index has,
// or nothing if git could read other entries than these.
std::optional<std::string_view> parse_index(std::string_view index, size_t hash_size,
                                            const EntryVisitor& visit);

struct Checkout {
  std::string tree, git_folder;
  size_t hash_size;
};

// The paths are relative to the tree. It refuses an index whose submodules cannot be guarded.
Strings indexed_submodules(const Checkout& checkout);

using IndexPaths = std::set<std::string, std::less<>>;
struct IndexedFile {
  std::string path;
  uint32_t mode;
  std::string object;
};
// Returns the entries for the paths `wanted`, which are relative to the tree.
std::vector<IndexedFile> indexed_files(const Checkout& checkout, const IndexPaths& wanted);
// Returns the index's entries for these paths. Both they and the entries' paths are absolute.
std::vector<IndexedFile> tracked_files(const Checkout& checkout, const Strings& paths);

// Whether the index has the file or symlink at the absolute `path` with this mode and content.
bool is_as_indexed(const Checkout& checkout, const std::string& path, mode_t mode,
                   std::string_view content);

// Whether the entry names this content, with or without carriage returns. A command that writes an
// index can forge such an entry only for content that it already knows.
bool names_content(const IndexedFile& entry, std::string content);

// Whether the settings file at the absolute `path` is tracked, so that git would show a rebuilt one
// as modified. If rebuilding `withholds_values`, the index must also have the same content.
bool must_stay_as_tracked(const Checkout& checkout, const std::string& path, bool withholds_values);

}  // namespace cordon
