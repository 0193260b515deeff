#pragma once

#include <string>

#include "verify/baseline/test_files.hpp"
#include "workspace/copy/copy.hpp"
#include "workspace/git/repository.hpp"

namespace cordon::verify {

// Says how the verified tree differs from the commit of --base.
struct Baseline {
  Paths changed;        // added or altered, and still there
  Paths changed_tests;  // those of them that are tests
  Paths restored;       // tests and their settings that differ, and that nobody has accepted
  Paths linked;         // those of them that may be the code under test
  Paths accepted;
  Paths submodules;        // of tests, that lack the base's commit, and that nobody has accepted
  CommitFiles originals;   // what the base has of `restored`
  TextByPath merged;       // the sources among `restored`, with the base's tests in them
  Paths test_inputs;       // the tests and their settings, once restored
  Paths not_checked_out;   // the outermost paths that a sparse checkout lacks
  CommitFiles completion;  // what the pristine tree gets of those, apart from `originals`

  // Makes a copy of the verified tree pristine, but for `kept`.
  void restore(TreeCopy& copy, Repository& repository, const Paths& kept) const;
};

struct Comparison {
  Repository& repository;
  CommitFiles& base;  // gains the files of its submodules of tests
  const Tree& tree;
  const Paths& excluded;  // left out of the tree by the operator, so not deleted by the change
};
// It takes out of `checks` the detected projects that a sparse checkout lacks.
Baseline compare_with_base(const Comparison& sides, Checks& checks, const Strings& accept);

// Notices a stage that got round the read-only mounts, or that planted settings for the runner.
class TestGuard {
 public:
  TestGuard(const TreeCopy& copy, const Paths& test_inputs);
  // Returns the test inputs that are regular files.
  const Strings& files() const { return files_; }
  std::optional<std::string> first_change() const;

 private:
  const TreeCopy& copy_;
  Strings files_;
  std::map<std::string, std::optional<Stamp>> stamps_;
};

}  // namespace cordon::verify
