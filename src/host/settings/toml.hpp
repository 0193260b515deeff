#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace cordon {

struct TomlValue {
  Strings key;  // from the top. The items of a list all have the list's key.
  std::string text;
};

// Returns the strings and booleans of a document, or nothing if it is malformed.
std::vector<TomlValue> toml_values(std::string_view text);

}  // namespace cordon
