#pragma once

#include <optional>
#include <string>

#include "verify/source_tree.hpp"

namespace cordon::verify {

// Returns a path at which stages may have seen something else than `sources` says. Logs, what git
// ignores, an editor's own files and new times or hard links do not count.
std::optional<std::string> first_source_change(const SourceTree& sources, Repository& repository);

}  // namespace cordon::verify
