#pragma once

#include <string>
#include <string_view>

// Paths as text. Nothing here touches the file system.
namespace cordon {

// `path` itself if it is absolute, else `path` under `folder`.
std::string join_path(std::string_view folder, std::string_view path);
// Drops empty and "." parts, and folds "..". For absolute paths.
std::string normal_path(std::string_view path);
std::string_view parent_path(std::string_view path);
std::string_view base_name(std::string_view path);

// Whether `path` is `folder` or lies beneath it. Both are normal.
bool is_within(std::string_view path, std::string_view folder);
// Where `path`, which is within `from`, lands when `from` is moved to `to`.
std::string rebase_path(std::string_view path, std::string_view from, std::string_view to);

}  // namespace cordon
