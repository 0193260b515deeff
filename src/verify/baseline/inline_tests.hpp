#pragma once

#include <optional>
#include <string>

#include "verify/baseline/rust_docs.hpp"
#include "verify/detect/checks.hpp"
#include "verify/detect/project_files.hpp"

namespace cordon::verify {

// Finds the tests inside source files and documents. It borrows all that it is given.
class InlineTests {
 public:
  InlineTests(const ProjectFiles& base, const ProjectFiles& change, const Paths& differences,
              const Checks& checks);

  // Tells whether a file that differs from the base's has to be restored whole.
  bool must_restore(const std::string& path) const;
  // Returns the change's file with the base's tests in it, or nothing if it has those already.
  std::optional<std::string> merge(const std::string& path) const;

 private:
  void follow_moves(const Strings& deleted, const Strings& added);
  bool is_rust_test_module(const std::string& path) const;
  bool is_rust_documentation(const std::string& path) const;

  const ProjectFiles &base_, &change_;
  bool runs_doctest_ = false;
  Doctests doctests_;   // in the Rust files that the change has added or altered
  TextByPath origins_;  // for an added file, the deleted one whose tests it has
};

}  // namespace cordon::verify
