#include "verify/results/junit_xml.hpp"

namespace cordon::verify {

bool can_read_junit() { return false; }

bool visit_junit(std::string_view /*text*/,
                 const std::function<void(const JUnitCase&)>& /*visit*/) {
  return false;
}

}  // namespace cordon::verify
