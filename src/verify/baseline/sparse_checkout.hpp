#pragma once

#include <functional>

#include "verify/baseline/baseline.hpp"

namespace cordon::verify {

// The files that a sparse checkout lacks have not been deleted. But whoever made the change may
// also have chosen them, so the tests among them still have to meet it.
class SparseCheckout {
 public:
  explicit SparseCheckout(const Comparison& sides);

  // Returns the outermost paths that it lacks.
  const Paths& absent() const { return absent_; }
  // Counts the files that it lacks as git does: as those of HEAD.
  void correct(Paths& differences) const;
  // Takes out the stages of each detected project that is absent, unless it has differences.
  void drop_absent_projects(Checks& checks, const Paths& differences) const;
  // If something differs and a stage might run absent tests, this adds those to `differences` and
  // returns all the absent files. Otherwise it leaves nothing absent in `differences`.
  CommitFiles complete(Paths& differences, const Checks& checks,
                       const std::function<bool(const std::string&)>& is_test) const;

 private:
  const CommitFiles& base_;
  CommitFiles files_;
  Paths absent_;
};

}  // namespace cordon::verify
