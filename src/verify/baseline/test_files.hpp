#pragma once

#include <string>

#include "verify/baseline/test_programs.hpp"
#include "verify/detect/checks.hpp"
#include "verify/detect/project_files.hpp"
#include "verify/glob.hpp"

namespace cordon::verify {

// Returns the patterns that name tests, snapshots and test data.
Globs test_names(const Checks& checks);

// Tells which files decide whether the tests pass, apart from the code under test.
class TestFiles {
 public:
  // `links` holds the symlinks of the base, with their targets.
  TestFiles(const Checks& checks, const ProjectFiles& base, TextByPath links);

  // Tells whether the file is a test, a snapshot or test data.
  bool is_test(std::string_view path) const { return tests_.matches(path); }
  // Tells whether the file is a test, or has no job but to set up or start the runner.
  bool is_test_input(std::string_view path) const;
  // Tells what the base's build makes of a file whose name does not show that it is a test.
  TestPrograms::Role role_of(const std::string& path) const {
    return programs_.role_of(path, base_);
  }
  // Call it first, with all the files that differ from the base's. It borrows both.
  void note_differences(const Paths& paths, const ProjectFiles& change);
  // Tells whether a file that differs from the base's has to be restored, or removed.
  bool must_restore(const std::string& path, const ProjectFiles& change) const;
  // Returns where the symlinks among the base's tests lead. Each may be a test, or code under test.
  Paths link_targets(const ProjectFiles& change) const;

 private:
  struct SameStemFile {
    std::string_view path;
    bool in_base, in_change, is_test_input;
  };

  bool is_own_source(std::string_view listed, std::string_view folder,
                     bool SameStemFile::*other) const;
  std::string follow(std::string_view path, Paths& visited) const;
  bool shadows_runner(std::string_view path, const ProjectFiles& change) const;
  bool is_unittest_module(const std::string& path) const;
  void add_build_files_above(const Paths& paths);
  void add_scripts(std::string_view command, const std::string& folder);

  const ProjectFiles& base_;
  TextByPath links_;
  Globs tests_, settings_;
  TestPrograms programs_;
  Paths scripts_;
  Paths makefiles_;  // what the base's include, by any name
  // This maps the stem of each source that the change adds or deletes to all files that have it.
  std::map<std::string_view, std::vector<SameStemFile>> files_by_stem_;
};

// Names that a runner obeys in any folder that leads to a test.
inline constexpr std::string_view kRunnerHooks =
    "conftest.py pytest.ini .pytest.ini pytest.toml pytest.py sitecustomize.py";

}  // namespace cordon::verify
