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

// Returns the longest run of plain characters before the first bracket or escape.
std::string longest_literal(std::string_view pattern) {
  std::string_view longest;
  pattern = pattern.substr(0, pattern.find_first_of("[\\"));
  while (!pattern.empty()) {
    const std::string_view run = pattern.substr(0, pattern.find_first_of("*?/"));
    if (run.size() > longest.size() && run != ".") longest = run;
    pattern.remove_prefix(std::min(run.size() + 1, pattern.size()));
  }
  return std::string(longest);
}

}  // namespace

Globs::Globs(const Strings& patterns) {
  for (std::string_view text : patterns) {
    const bool negates = text.starts_with('!');
    if (negates) text.remove_prefix(1);
    const auto pieces = split(text, '/');
    if (pieces.empty()) continue;
    Strings parts;
    if (pieces.size() == 1 && !text.starts_with('/')) parts.emplace_back("**");
    for (const auto piece : pieces) {
      if (piece != ".") parts.emplace_back(piece);
    }
    patterns_.push_back({std::move(parts), longest_literal(text), negates});
  }
}

bool Globs::matches(std::string_view path) const {
  Strings names;
  for (auto pattern = patterns_.rbegin(); pattern != patterns_.rend(); ++pattern) {
    if (path.find(pattern->literal) == std::string_view::npos) continue;
    if (names.empty()) {
      for (const auto name : split(path, '/')) names.emplace_back(name);
    }
    if (matches_start(pattern->parts, names)) return !pattern->negates;
  }
  return false;
}

std::string glob_for(std::string_view path) {
  std::string glob = path.find('/') == std::string_view::npos ? "./" : "";
  for (const char byte : path) {
    if (contains(std::string_view("*?[\\!"), byte)) glob += '\\';
    glob += byte;
  }
  return glob;
}

}  // namespace cordon::verify
