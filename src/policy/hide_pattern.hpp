#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

// The values of `hide` that are patterns, in gitignore's syntax.
namespace cordon {

inline constexpr size_t kMostHidePatterns = 1000;

// `as_path` is the absolute path that the value would be. A path that exists turns only brackets
// into plain text: otherwise a command could switch "*.pem" off by making a file of that name.
bool is_hide_pattern(std::string_view value, const std::string& as_path);

// Returns the absolute pattern that means what this one would in a .gitignore in `folder`.
std::string pattern_in(std::string_view folder, std::string_view pattern);

// Adds to `hide` what a value on a command line means in `folder`. `path` is the value as a path.
void add_hide_option(Strings& hide, const std::string& value, const std::string& path);

}  // namespace cordon
