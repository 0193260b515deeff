#pragma once

#include <map>
#include <string>

#include "base/text.hpp"

namespace cordon {

// Where the patterns of `hide` are looked for.
struct SearchPlaces {
  std::string top;  // the workspace, or else the current folder
  // An absolute pattern may start with a part of one of these, whose names are then plain text.
  Strings known;
  // A pattern may also name files as the command sees them: each host folder, by its path inside.
  std::map<std::string_view, std::string_view> moved;
};

// The paths that the patterns match now, without what is in a matched folder. A folder that cannot
// be searched counts as a match. It lists only folders in which a pattern can still match.
Strings find_hidden_paths(const Strings& patterns, const SearchPlaces& places);

}  // namespace cordon
