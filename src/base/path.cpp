#include "base/path.hpp"

#include "base/text.hpp"

namespace cordon {

std::string join_path(std::string_view folder, std::string_view path) {
  if (path.starts_with('/') || folder.empty()) return std::string(path);
  if (path.empty()) return std::string(folder);
  return concat(folder, folder.ends_with('/') ? "" : "/", path);
}

std::string normal_path(std::string_view path) {
  std::string result;
  for (const auto part : split(path, '/')) {
    if (part == "..") {
      result.erase(result.empty() ? 0 : result.rfind('/'));
    } else if (part != ".") {
      (result += '/') += part;
    }
  }
  return result.empty() ? "/" : result;
}

std::string_view parent_path(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return path.substr(0, std::max<size_t>(slash, 1));
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_within(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) &&
         (folder == "/" || path.size() == folder.size() || path[folder.size()] == '/');
}

std::string rebase_path(std::string_view path, std::string_view from, std::string_view to) {
  path.remove_prefix(from.size());
  if (path.starts_with('/')) path.remove_prefix(1);
  return join_path(to, path);
}

}  // namespace cordon
