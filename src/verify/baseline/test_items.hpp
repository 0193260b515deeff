#pragma once

#include <optional>
#include <string>

#include "verify/baseline/rust_docs.hpp"

namespace cordon::verify {

// Returns the change's source with the base's tests in place of its own, or nothing if it has those
// already. `kept` holds the doctests that the change has in any file.
std::optional<std::string> with_test_items_of(const SourceItems& base, const SourceItems& change,
                                              const Doctests& kept);

}  // namespace cordon::verify
