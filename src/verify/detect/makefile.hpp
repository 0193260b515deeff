#pragma once

#include <map>
#include <string>
#include <string_view>

#include "verify/detect/project_files.hpp"

namespace cordon::verify {

// The rules of a Makefile, as far as they can be read without running make.
class Makefile {
 public:
  // Reads the Makefile at the top of `files`, with what it includes.
  explicit Makefile(const ProjectFiles& files);
  explicit Makefile(std::string_view text) { read(text); }

  // Returns the first of `targets`, a list with spaces between, that has a rule, or else "".
  std::string_view first_of(std::string_view targets) const;
  // Returns the target that runs the tests, or else "".
  std::string_view test_target() const;
  // Returns a target with such a name that only builds a program of that name, or else "".
  std::string_view test_program() const;
  const std::string& default_goal() const { return default_goal_; }
  // Returns the commands of the test target, one a line, if it needs no other target.
  std::string whole_test_recipe() const;

 private:
  struct Rule {
    std::string prerequisites;  // of the targets that may be for tests
    std::string recipe;
  };
  bool only_builds(std::string_view target) const;
  void read(std::string_view text);

  std::map<std::string, Rule, std::less<>> rules_;
  std::string default_goal_;
};

}  // namespace cordon::verify
