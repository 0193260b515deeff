#include "base/error.hpp"
#include "conformance/doctor.hpp"
#include "conformance/doctor_tools.hpp"

namespace cordon::conformance {

std::vector<Mechanism> try_kernel() { return {}; }

std::vector<ToolFinding> compare_tools(RunRequest&&, const Strings&) {
  throw Refusal("--tools needs Linux", "run cordon doctor without it");
}

void go_through_exec(Subject& /*subject*/) { throw Refusal("--exec needs Linux", "leave it out"); }

}  // namespace cordon::conformance
