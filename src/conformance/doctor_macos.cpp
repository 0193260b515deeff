#include "conformance/doctor.hpp"

namespace cordon::conformance {

std::vector<Mechanism> try_kernel() { return {}; }

}  // namespace cordon::conformance
