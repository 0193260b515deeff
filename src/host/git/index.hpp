#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

// Git's index alone decides which folders `git status` enters as submodules, and so whose
// settings it obeys. A commit can name one that .gitmodules does not.
namespace cordon {

using IndexPaths = std::set<std::string, std::less<>>;
struct IndexedFile {
  std::string path;
  size_t position;
  bool is_empty;  // in the index, whatever it is in the tree
  uint32_t mode;
  std::string object;  // its name, as bytes
};

struct IndexSummary {
  Strings submodules;
  std::vector<IndexedFile> files;  // of those that were asked for
  // Where the index is split: the name of the file with the rest, and the positions there, in
  // order, of the entries that have become submodules.
  std::string shared_index;
  std::vector<size_t> replaced;
  std::string deleted;  // a bitmap of the positions there that no longer count
  // With index.threads, git would read something else.
  bool is_two_faced = false;
};

// `hash_size` is that of the repository's object names, in bytes. The entries at the positions
// `replaced` count as submodules too. Stops where the index is damaged.
IndexSummary summarize_index(std::string_view index, size_t hash_size,
                             const std::vector<size_t>& replaced = {},
                             const IndexPaths& wanted = {});

struct Checkout {
  std::string tree, git_folder;
  size_t hash_size;
};
// The paths of its submodules, from its tree. Refuses an index whose submodules cannot be guarded.
Strings indexed_submodules(const Checkout& checkout);
// Those of `wanted`, paths from its tree, that it tracks.
std::vector<IndexedFile> indexed_files(const Checkout& checkout, const IndexPaths& wanted);

}  // namespace cordon
