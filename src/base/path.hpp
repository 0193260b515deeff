#pragma once

#include <string>
#include <string_view>

// Paths as text. Nothing here touches the file system.
namespace cordon {

// Returns `path` itself if it is absolute, else `path` under `folder`.
std::string join_path(std::string_view folder, std::string_view path);
// Drops empty and "." parts, and folds "..". The path has to be absolute.
std::string normal_path(std::string_view path);
std::string_view parent_path(std::string_view path);
std::string_view base_name(std::string_view path);

// Tells whether `path` is `folder` or lies beneath it. Both are normal.
bool is_within(std::string_view path, std::string_view folder);
// Returns where `path`, which is within `from`, would be if `from` were moved to `to`.
std::string rebase_path(std::string_view path, std::string_view from, std::string_view to);

}  // namespace cordon
