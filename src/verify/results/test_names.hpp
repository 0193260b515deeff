#pragma once

#include "verify/results/results.hpp"
#include "workspace/tree.hpp"

namespace cordon::verify {

struct NameSetting {
  const Tree& tree;
  std::vector<std::string> tops;  // the paths that the top of the workspace may have for a stage
  std::string_view dir;           // the stage's
  bool is_withheld = false;
};

// Makes the names unique, sorted, harmless to print, and the same in every run. It finds each
// test's file in the tree. Where output is withheld, names become stand-ins and messages go.
void settle_names(TestResults& results, const NameSetting& setting);

}  // namespace cordon::verify
