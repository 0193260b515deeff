#pragma once

#include <set>
#include <string>
#include <vector>

#include "verify/baseline/source_items.hpp"

namespace cordon::verify {

using Doctests = std::set<std::string>;

// Returns the blocks of some Markdown that rustdoc tests, each with the words after its fence.
Doctests rust_doctests_in(std::string_view markdown);

// The documentation of one thing.
struct RustDoc {
  std::string subject;         // empty for an item's own; else the name of a field or the like
  std::vector<size_t> tokens;  // its comments
  Doctests tests;
};

// Returns the item's own documentation first, even if that is empty, and none of its children's.
std::vector<RustDoc> docs_of(const SourceItems& source, const SourceItem& item);
// Adds the doctests of these items, and of all that is in them.
void add_doctests(Doctests& tests, const SourceItems& source, const std::vector<SourceItem>& items);

}  // namespace cordon::verify
