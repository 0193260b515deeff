#pragma once

#include "bwrap/request.hpp"
#include "policy/receipt.hpp"

namespace cordon::bwrap {

// Starts the sandbox and follows it until the command has ended. Fills in the receipt, and returns
// the exit status.
int run(Request& request, Receipt& receipt);

}  // namespace cordon::bwrap
