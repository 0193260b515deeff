#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

// Git's index alone decides which folders `git status` enters as submodules, and so whose
// settings it obeys. A commit can name one that .gitmodules does not.
namespace cordon {

struct IndexSummary {
  Strings submodules;
  // Where the index is split: the name of the file with the rest, and the positions there, in
  // order, of the entries that have become submodules.
  std::string shared_index;
  std::vector<size_t> replaced;
  // With index.threads, git would read something else.
  bool is_two_faced = false;
};

// `hash_size` is that of the repository's object names, in bytes. The entries at the positions
// `replaced` count as submodules too. Stops where the index is damaged.
IndexSummary summarize_index(std::string_view index, size_t hash_size,
                             const std::vector<size_t>& replaced = {});

struct Checkout {
  std::string tree, git_folder;
  size_t hash_size;
};
// The paths of its submodules, from its tree. Refuses an index whose submodules cannot be guarded.
Strings indexed_submodules(const Checkout& checkout);

}  // namespace cordon
