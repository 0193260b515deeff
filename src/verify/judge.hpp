#pragma once

#include <optional>
#include <string>

#include "verify/detect/checks.hpp"
#include "verify/report/report.hpp"

namespace cordon::verify {

struct StageFacts {
  bool lists_are_empty = false;      // it names CORDON_CHANGED_* variables, and all are empty
  bool out_of_budget = false;        // its time limit was what was left of the whole run's
  uint64_t free_bytes = UINT64_MAX;  // on the disk that it wrote to, afterwards
  bool lacks_folder = false;         // its `dir` is not in the tree
  std::string empty_submodule;
  bool setup_can_fetch = false;  // with a way out, setup could install what is missing
  bool setup_is_online = false;  // it had one
  bool output_withheld = false;
};

struct Judgement {
  Status status;
  std::optional<Problem> problem;  // set if the suite ends here
};

// Decides what a stage's end shows. A `fail` needs a command that ran to its own end and said no.
Judgement judge(const Stage& stage, const StageResult& result, const Receipt& receipt,
                const StageFacts& facts);

}  // namespace cordon::verify
