#pragma once

#include <string>

#include "verify/baseline/baseline.hpp"
#include "verify/suite_files.hpp"

namespace cordon::verify {

// The CORDON_CHANGED_* variables of one suite.
class ChangedLists {
 public:
  // With no baseline there are none.
  ChangedLists(const Baseline* baseline, SuiteFiles& files);

  const Variables& variables() const { return variables_; }
  // Stops the run if the stage names a variable that cannot hold its list.
  void check(const Stage& stage) const;
  // Whether it names any of them, and all that it names are empty.
  bool are_empty_for(const Stage& stage) const;

 private:
  Variables variables_;
  std::map<std::string, size_t> lengths_;  // of each variable's list
};

}  // namespace cordon::verify
