#include "policy/hide_pattern.hpp"

#include "base/file.hpp"

namespace cordon {

// Whether it matches at any depth, as "*.pem" and "**/.env" do.
static bool matches_at_any_depth(std::string_view pattern) {
  return pattern.starts_with("**/") ||
         (!pattern.starts_with('/') && split(pattern, '/').size() == 1);
}

bool is_hide_pattern(std::string_view value, const std::string& as_path) {
  return value.find_first_of("*?") != std::string_view::npos ||
         (contains(value, '[') && !path_exists(as_path));
}

std::string pattern_in(std::string_view folder, std::string_view pattern) {
  return concat(folder, matches_at_any_depth(pattern) ? "/**/" : "/", pattern);
}

void add_hide_option(Strings& hide, const std::string& value, const std::string& path) {
  if (!is_hide_pattern(value, path)) return hide.push_back(path);
  const bool is_from_here = !matches_at_any_depth(value) && !value.starts_with('/') &&
                            !value.starts_with("~/") && !value.starts_with('!');
  hide.push_back(!is_from_here ? value : value.ends_with('/') ? path + "/" : path);
  if (!is_from_here && path != value && path_exists(path)) hide.push_back(path);
}

}  // namespace cordon
