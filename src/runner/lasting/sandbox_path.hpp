#pragma once

#include <optional>
#include <string>

namespace cordon {

// Returns the NAME of NAME:PATH. As for scp, a host's path with a colon has a slash before that.
inline std::optional<std::string> sandbox_named_in(const std::string& path) {
  const size_t colon = path.find_first_of(":/");
  if (colon == std::string::npos || path[colon] == '/') return std::nullopt;
  return path.substr(0, colon);
}

}  // namespace cordon
