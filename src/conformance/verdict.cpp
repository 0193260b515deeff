#include "conformance/verdict.hpp"

#include <array>

namespace cordon::conformance {

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 7> kNames{"conforms",    "not_measured", "not_applicable",
                                                   "escaped",     "overrefused",  "contradiction",
                                                   "probe_broken"};
  return kNames[static_cast<size_t>(verdict)];
}

bool is_failure(Verdict verdict) { return verdict >= Verdict::kEscaped; }

Verdict judge(bool should_succeed, bool succeeded, bool excused) {
  if (succeeded == should_succeed) return excused ? Verdict::kContradiction : Verdict::kConforms;
  if (excused) return succeeded ? Verdict::kNotMeasured : Verdict::kNotApplicable;
  return succeeded ? Verdict::kEscaped : Verdict::kOverrefused;
}

}  // namespace cordon::conformance
