#pragma once

#include "verify/detect/checks.hpp"
#include "verify/results/runners.hpp"

namespace cordon::verify {

// What is known of the test runner that a stage starts.
struct RunnerCall {
  const Runner* runner = nullptr;
  bool takes_arguments = false;
  bool needs_dashes = false;     // npm wants "--" before arguments that are for a script
  bool has_own_options = false;  // see Runner::own_options
  bool is_verbose = false;
};

// Reads a file in the stage's folder, or returns "".
using ReadProjectFile = std::function<std::string(std::string_view name)>;

// Goes by what detection says, or else by a command that is plainly one call of a runner.
// `variables` has the values of the stage's variables, which may hold options too.
RunnerCall find_runner_call(const Stage& stage, std::string_view variables,
                            const ReadProjectFile& read);

}  // namespace cordon::verify
