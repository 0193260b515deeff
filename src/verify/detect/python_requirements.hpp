#pragma once

#include <map>
#include <set>
#include <string>

#include "verify/detect/project_files.hpp"

namespace cordon::verify {

// What a Python project says that it needs.
struct PythonRequirements {
  explicit PythonRequirements(const ProjectFiles& files);

  std::set<std::string> for_tests;  // the packages that the code and its tests ask for
  std::set<std::string> mentioned;  // these, and those of every other group and of the lock files
  // How to install those for the tests.
  Strings requirement_files, extras, groups, poetry_groups;
  Strings specifiers;  // for pip, of the packages that are in no requirements file
};

// Returns the lines of a key's value in an INI file, such as tox.ini.
Strings ini_lines(std::string_view text, std::string_view section, std::string_view key);

}  // namespace cordon::verify
