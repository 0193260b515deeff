#include "verify/glob.hpp"

#include <fnmatch.h>

namespace cordon::verify {
namespace {

// It backs up only to the last "**", so no pattern takes more than parts times names.
bool matches_start(const Strings& parts, const Strings& names) {
  size_t part = 0;
  size_t name = 0;
  std::optional<std::pair<size_t, size_t>> fallback;
  while (part < parts.size()) {
    if (parts[part] == "**") {
      fallback = {++part, name};
      if (part == parts.size()) return name < names.size();
    } else if (name < names.size() && fnmatch(parts[part].c_str(), names[name].c_str(), 0) == 0) {
      ++part;
      ++name;
    } else if (fallback && name < names.size()) {
      part = fallback->first;
      name = ++fallback->second;
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

Globs::Globs(const Strings& patterns) {
  for (const std::string& pattern : patterns) {
    const auto pieces = split(pattern, '/');
    if (pieces.empty()) continue;
    Strings& parts = patterns_.emplace_back();
    if (pieces.size() == 1 && !pattern.starts_with('/')) parts.emplace_back("**");
    for (const auto piece : pieces) {
      if (piece != ".") parts.emplace_back(piece);
    }
  }
}

bool Globs::matches(std::string_view path) const {
  if (patterns_.empty()) return false;
  const auto pieces = split(path, '/');
  const Strings names(pieces.begin(), pieces.end());
  return std::any_of(patterns_.begin(), patterns_.end(),
                     [&](const Strings& parts) { return matches_start(parts, names); });
}

std::string glob_for(std::string_view path) {
  std::string glob = path.find('/') == std::string_view::npos ? "./" : "";
  for (const char byte : path) {
    if (contains(std::string_view("*?[\\"), byte)) glob += '\\';
    glob += byte;
  }
  return glob;
}

}  // namespace cordon::verify
