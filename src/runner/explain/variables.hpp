#pragma once

#include <vector>

#include "host/caller.hpp"
#include "policy/receipt.hpp"
#include "runner/explain/observer.hpp"

namespace cordon {

struct WithheldVariable {
  std::string name;
  bool is_named = false;   // by the command line, or by a file that the command opened
  bool is_secret = false;  // its name or its value looks like a credential
};

// Returns the caller's variables that the command did not get. No system call shows that a program
// wanted one, so the best sign is that its text has the name.
std::vector<WithheldVariable> withheld_variables(const Attempts& observed, const Receipt& receipt,
                                                 const Caller& caller);

}  // namespace cordon
