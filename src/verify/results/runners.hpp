#pragma once

#include <span>

#include "verify/results/output_reader.hpp"
#include "verify/results/report_files.hpp"

namespace cordon::verify {

// How one test runner is made to report, and how that is read. Lists have spaces between their
// words, and "@" stands for the folder that a stage gets for its reports.
struct Runner {
  std::string_view name;

  // These make it report.
  std::string_view arguments;
  std::string_view variable, value;  // the value is added to any that the variable has
  std::string_view script;           // it is saved as @/cordon.cjs
  // Where the project has one of these options, it has chosen its own way to report, which stays.
  std::string_view own_options;
  std::string_view settings_files;  // they may have such options too

  ReadReport read_report = nullptr;  // for the files in @/reports
  bool reports_in_tree = false;      // or for the TEST-*.xml that the stage wrote in the tree
  bool needs_junit = false;
  MakeReader read_output = nullptr;
  bool may_be_silent = false;  // an honest run may leave nothing that can be read

  // A command that was not detected is a plain call if it starts with one of `calls`, which have
  // commas between them, and has no option but `plain_options`.
  std::string_view calls, plain_options;
};

// Returns null for a name that it does not know.
const Runner* find_runner(std::string_view name);
std::span<const Runner> all_runners();

}  // namespace cordon::verify
