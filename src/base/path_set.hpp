#pragma once

#include <algorithm>
#include <string_view>

#include "base/path.hpp"

namespace cordon {

// Whether `path` is one of `folders`, or lies beneath one. A set is looked up, and a list gone
// through.
template <typename Folders>
bool is_within_any(std::string_view path, const Folders& folders) {
  if constexpr (requires { folders.contains(path); }) {
    for (; !folders.empty(); path = parent_path(path)) {
      if (folders.contains(path)) return true;
      if (path.size() <= 1) break;
    }
    return false;
  } else {
    return std::any_of(folders.begin(), folders.end(),
                       [&](const auto& folder) { return is_within(path, folder); });
  }
}

}  // namespace cordon
