#pragma once

#include <set>
#include <string>
#include <string_view>

// Build files, such as a Makefile or package.json, say both how the code is built and how it is
// tested. `name` is such a file's own name.
namespace cordon::verify {

bool is_build_file(std::string_view name);

// The part of it that speaks of tests in so many words.
std::string test_settings(std::string_view name, std::string_view text);

struct BuildFile {
  std::string_view text;
  const std::set<std::string>& own_sources;  // the stems of the code that the other side lacks
};
// False only if the two differ in ways that are known to leave the tests alone.
bool may_alter_tests(std::string_view name, const BuildFile& base, const BuildFile& change);

// A file's name without its folder and its last extension.
std::string stem_of(std::string_view path);

}  // namespace cordon::verify
