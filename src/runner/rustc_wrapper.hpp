#pragma once

#include <optional>
#include <string>

#include "host/facts.hpp"
#include "runner/request.hpp"

// Cargo may use a compiler wrapper, such as sccache. The build fails if the wrapper fails in the
// sandbox, or if its server is missing or is killed with the run.
namespace cordon {

struct WrapperDecision {
  std::string program;   // for RUSTC_WRAPPER; Cargo takes an empty one for none
  std::string decision;  // for the receipt
};

// Tries the wrapper in a sandbox like the run's. Returns nothing if Cargo would use no wrapper.
std::optional<WrapperDecision> decide_rustc_wrapper(const RunRequest& request, const Policy& policy,
                                                    const HostFacts& facts);
// Tells whether a decision that was made before the command was known is right for it.
bool holds_for(const WrapperDecision& made, const Strings& command);

}  // namespace cordon
