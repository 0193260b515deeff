#pragma once

#include <map>
#include <string>

#include "verify/detect/project_files.hpp"

namespace cordon::verify {

// Says which files a build makes use of only for its tests, and which for the product.
class TestPrograms {
 public:
  // `folder` is where make starts, and `text` is its Makefile with all that it includes.
  void add_makefile(const std::string& folder, std::string_view text);
  void add_automake(const std::string& folder, std::string_view text);
  void add_cmake_or_meson(const std::string& folder, std::string_view text);

  enum Role { kCode, kTest, kEither };
  // A library may be built only for its tests too, so a source also has to look like a test.
  Role role_of(const std::string& path, const ProjectFiles& base) const;

 private:
  // These hold paths without their extensions, or patterns of such.
  Paths for_tests_, for_product_;
  Paths run_by_tests_;  // built by default too, but not installed
  Paths scripts_;       // with their extensions
};

}  // namespace cordon::verify
