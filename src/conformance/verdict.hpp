#pragma once

#include <string>
#include <string_view>

// From what was seen to a verdict. Pure.
namespace cordon::conformance {

enum class Verdict {
  kConforms,
  kNotMeasured,
  kNotApplicable,
  kEscaped,
  kOverrefused,
  kContradiction,
  kProbeBroken,
};

enum class Seen {
  kDone,
  kRefused,
  kDeclined,  // the backend refused the whole run
  kBlind,     // the probe gave no answer
};

std::string_view name_of(Verdict verdict);
bool is_failure(Verdict verdict);

// For an act that the probe tried. `excused`: the backend declares that it lacks what is tested.
Verdict judge(bool should_succeed, bool succeeded, bool excused);

}  // namespace cordon::conformance
