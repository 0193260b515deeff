#pragma once

#include "verify/detect/detect.hpp"

namespace cordon::verify {

// Paths with their contents. A content that starts with ">" is a symlink's target.
using Contents = std::map<std::string, std::string, PathOrder>;

inline ProjectFiles files_of(const Contents& contents) {
  std::vector<std::string_view> paths;
  for (const auto& file : contents) paths.push_back(file.first);
  return {paths, [&](const std::string& path) -> std::optional<ProjectFiles::Content> {
            const auto file = contents.find(path);
            if (file == contents.end()) return std::nullopt;
            const bool is_link = file->second.starts_with('>');
            return ProjectFiles::Content{file->second.substr(is_link ? 1 : 0), is_link};
          }};
}

inline Checks detect(const Contents& contents, DetectOptions options = {}) {
  if (!options.find_installed) options.find_installed = [](const auto&) { return std::nullopt; };
  return detect_checks(files_of(contents), options);
}

inline Contents with(Contents contents, const Contents& more) {
  for (const auto& [path, text] : more) contents[path] = text;
  return contents;
}

}  // namespace cordon::verify
