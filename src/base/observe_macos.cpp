// No sandbox is built ahead on macOS, so nothing is recorded and nothing is known to hold.

#include "base/observe.hpp"

namespace cordon {

void observe(const std::string& /*path*/, Aspect /*aspect*/) {}
Strings observed(const Question& ask) { return ask(); }

Observations::Observations() = default;
void Observations::record(bool /*on*/) {}
bool Observations::still_hold() const { return false; }

}  // namespace cordon
