#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "verify/detect/project_files.hpp"

// Build files, such as a Makefile or package.json, say both how the code is built and how it is
// tested. `name` is such a file's own name.
namespace cordon::verify {

bool is_build_file(std::string_view name);

// Returns the path and the text of the Makefile at the top of `files`, and of each file that it
// includes by a plain name or a pattern.
std::map<std::string, std::string> read_makefiles(const ProjectFiles& files);

// Returns the part of a build file that names tests outright.
std::string test_settings(std::string_view name, std::string_view text);

// Tells by its extension whether a file is a source, a header or an object file.
bool is_source(std::string_view path);

struct BuildFile {
  std::string_view text;
  // Tells whether a name in one of its lists stands for code that the other side lacks.
  std::function<bool(std::string_view listed)> is_own_source;
};
// Returns false only if the two differ in ways that are known to leave the tests alone.
bool may_alter_tests(std::string_view name, const BuildFile& base, const BuildFile& change);

}  // namespace cordon::verify
