#pragma once

#include <vector>

#include "host/facts.hpp"
#include "policy/receipt.hpp"
#include "runner/explain/observer.hpp"

namespace cordon {

struct Advice {
  std::string kind, what;  // as in a Denial
  Strings option;          // its words; none where Cordon suggests nothing
  bool is_guess = false;   // nothing shows that the command wanted it
};

// Returns the attempts that mattered, grouped by kind, each with the narrowest option.
std::vector<Advice> advise(const Attempts& observed, const Receipt& receipt, const Policy& policy,
                           const HostFacts& facts);

}  // namespace cordon
