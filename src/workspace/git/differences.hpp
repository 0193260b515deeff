#pragma once

#include "workspace/git/repository.hpp"

namespace cordon {

// Returns the files and symlinks of `tree` that differ from the commit's. It goes by their content
// and by the commit's attributes, never by the tree's attributes or by a bit in the index.
Paths find_differences(const CommitFiles& commit, const Tree& tree, Repository& repository);

}  // namespace cordon
