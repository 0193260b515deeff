#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::verify {

// Returns the lines of a text that Python's doctest runs or expects, without their common indent.
std::string python_examples_in(std::string_view text);

// Returns the change's module with each docstring of the base whose examples it has altered, or
// nothing if there is none.
std::optional<std::string> with_docstrings_of(std::string_view base, std::string_view change);

}  // namespace cordon::verify
