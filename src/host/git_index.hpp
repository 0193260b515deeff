#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

// Git's index alone decides which folders `git status` enters as submodules, and so whose
// settings it obeys. A commit can name one that .gitmodules does not.
namespace cordon {

struct IndexSummary {
  Strings submodules;
  std::string shared_index;  // the name of the file with the rest, where the index is split
};

// `hash_size` is that of the repository's object names, in bytes. Stops where the index is damaged.
IndexSummary summarize_index(std::string_view index, size_t hash_size);

// The submodules in the index of a git folder, by their paths in its working tree.
Strings indexed_submodules(const std::string& git_folder, size_t hash_size);

}  // namespace cordon
